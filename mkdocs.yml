site_name: oxcart
site_description: Exact CART decision trees and random forests, on a Rust core
site_dir: target/site
# Links name their pages' files, so the site can be read without a server.
use_directory_urls: false
exclude_docs: |
  site/*.py
  __pycache__/

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, toc.follow]
  palette:
    primary: blue grey
extra_css: [site/style.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/site/docstrings.py]
            filters: ["!^_"]
            inherited_members: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_symbol_type_heading: true

nav:
  - Overview: index.md
  - Tutorials:
      - A first tree: tutorial-first-tree.md
      - Overfitting: tutorial-overfitting.md
      - A rare event: tutorial-rare-event.md
      - Editing and signing off: tutorial-sign-off.md
  - How-to guides:
      - Fit and prune a tree: estimators.md
      - Fit a random forest: forests.md
      - Fit a table with timestamps: guide-time.md
      - Fit events over an exposure: guide-exposure.md
      - Shape a tree by hand: structure.md
      - Explain a tree: explaining.md
      - Use a fitted model: model.md
      - Serve a model: serving.md
      - Export to SQL, Python or ONNX: exports.md
      - Use other libraries: other-libraries.md
      - Fit on a Dask cluster: dask.md
  - Reference:
      - Python API:
          - Decision trees: reference/trees.md
          - Cross-validated trees: reference/cross-validated.md
          - Random forests and extra trees: reference/ensemble.md
          - Model: reference/model.md
          - Forest: reference/forest.md
          - Functions: reference/functions.md
          - oxcart.dask: reference/dask.md
      - The command line: command-line.md
      - Categories, dates and missing values: tables.md
      - Reading files: reading.md
      - Differences from scikit-learn: differences.md
      - The model file: model-file.md
      - Limits: limits.md
      - Performance: performance.md
  - Method:
      - How a tree's size is chosen: method-pruning.md
      - Duplicates, outliers and leaks: validation.md
      - The look-ahead search: method-lookahead.md
      - How accurate the defaults are: accuracy.md
  - Development:
      - Architecture: architecture.md
      - Building, testing and releasing: development.md
      - scikit-learn's tests: scikit-learn-tests.md
