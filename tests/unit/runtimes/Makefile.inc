UNIT_TESTS += tests/unit/runtimes/test_tables
tests_unit_runtimes_test_tables_SOURCES = tests/unit/runtimes/test_tables.c
UNIT_TESTS += tests/unit/runtimes/test_memory
tests_unit_runtimes_test_memory_SOURCES = tests/unit/runtimes/test_memory.c
