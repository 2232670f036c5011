UNIT_TESTS += tests/unit/cmd/test_values
tests_unit_cmd_test_values_SOURCES = tests/unit/cmd/test_values.c
UNIT_TESTS += tests/unit/cmd/test_new_file
tests_unit_cmd_test_new_file_SOURCES = tests/unit/cmd/test_new_file.c
UNIT_TESTS += tests/unit/cmd/test_moment
tests_unit_cmd_test_moment_SOURCES = tests/unit/cmd/test_moment.c
UNIT_TESTS += tests/unit/cmd/test_loop
tests_unit_cmd_test_loop_SOURCES = tests/unit/cmd/test_loop.c
