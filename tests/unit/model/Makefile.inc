UNIT_TESTS += tests/unit/model/test_tables
tests_unit_model_test_tables_SOURCES = tests/unit/model/test_tables.c
