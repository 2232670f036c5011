UNIT_TESTS += tests/unit/present/test_tables
tests_unit_present_test_tables_SOURCES = tests/unit/present/test_tables.c
UNIT_TESTS += tests/unit/present/test_headline
tests_unit_present_test_headline_SOURCES = tests/unit/present/test_headline.c
