from oxcart.cli import main

main()
