UNIT_TESTS += tests/unit/live/test_space_history
tests_unit_live_test_space_history_SOURCES = tests/unit/live/test_space_history.c
UNIT_TESTS += tests/unit/live/test_mappings
tests_unit_live_test_mappings_SOURCES = tests/unit/live/test_mappings.c
UNIT_TESTS += tests/unit/live/test_budget
tests_unit_live_test_budget_SOURCES = tests/unit/live/test_budget.c
UNIT_TESTS += tests/unit/live/test_attribution
tests_unit_live_test_attribution_SOURCES = tests/unit/live/test_attribution.c
UNIT_TESTS += tests/unit/live/test_time_split
tests_unit_live_test_time_split_SOURCES = tests/unit/live/test_time_split.c
UNIT_TESTS += tests/unit/live/test_sideband
tests_unit_live_test_sideband_SOURCES = tests/unit/live/test_sideband.c
tests_unit_live_test_sideband_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=event_open
