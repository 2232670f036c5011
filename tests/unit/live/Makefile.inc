UNIT_TESTS += tests/unit/live/test_space_history
tests_unit_live_test_space_history_SOURCES = tests/unit/live/test_space_history.c
UNIT_TESTS += tests/unit/live/test_mappings
tests_unit_live_test_mappings_SOURCES = tests/unit/live/test_mappings.c
