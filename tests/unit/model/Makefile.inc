UNIT_TESTS += tests/unit/model/test_tables
tests_unit_model_test_tables_SOURCES = tests/unit/model/test_tables.c
UNIT_TESTS += tests/unit/model/test_select
tests_unit_model_test_select_SOURCES = tests/unit/model/test_select.c
UNIT_TESTS += tests/unit/model/test_total
tests_unit_model_test_total_SOURCES = tests/unit/model/test_total.c
