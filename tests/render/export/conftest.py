import os

import export_engines
import psycopg
import pytest

DATABASES = ["sqlite", "duckdb", "postgres"]


@pytest.fixture(scope="session")
def sqlite():
    engine = export_engines.SQLite()
    yield engine
    engine.connection.close()


@pytest.fixture(scope="session")
def duckdb():
    engine = export_engines.DuckDB()
    yield engine
    engine.connection.close()


@pytest.fixture(scope="session")
def postgres():
    """The tests make only temporary objects, and look at no others."""
    address = os.environ.get("OXCART_POSTGRES")
    if not address:
        pytest.skip("no PostgreSQL server: OXCART_POSTGRES is not set to a connection string")
    with psycopg.connect(address, autocommit=True, prepare_threshold=None) as connection:
        connection.execute("SET search_path = pg_temp")
        yield export_engines.PostgreSQL(connection)


@pytest.fixture(scope="session")
def python():
    return export_engines.Python()


@pytest.fixture(scope="session")
def onnx():
    return export_engines.Onnx()


@pytest.fixture(scope="session", params=DATABASES)
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=[*DATABASES, "python", "onnx"])
def engine(request):
    return request.getfixturevalue(request.param)
