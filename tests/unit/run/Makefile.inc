UNIT_TESTS += tests/unit/run/test_new_file
tests_unit_run_test_new_file_SOURCES = tests/unit/run/test_new_file.c
UNIT_TESTS += tests/unit/run/test_loop
tests_unit_run_test_loop_SOURCES = tests/unit/run/test_loop.c
