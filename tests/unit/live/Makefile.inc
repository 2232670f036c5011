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

tests_libsupport_a_SOURCES += tests/unit/live/fake_records.c tests/unit/live/fake_records.h
tests_libsupport_a_SOURCES += tests/unit/live/fake_run.c tests/unit/live/fake_run.h
UNIT_TESTS += tests/unit/live/test_thread_table
tests_unit_live_test_thread_table_SOURCES = tests/unit/live/test_thread_table.c
UNIT_TESTS += tests/unit/live/test_assemble
tests_unit_live_test_assemble_SOURCES = tests/unit/live/test_assemble.c
UNIT_TESTS += tests/unit/live/test_locks
tests_unit_live_test_locks_SOURCES = tests/unit/live/test_locks.c
UNIT_TESTS += tests/unit/live/test_routines
tests_unit_live_test_routines_SOURCES = tests/unit/live/test_routines.c
UNIT_TESTS += tests/unit/live/test_polled
tests_unit_live_test_polled_SOURCES = tests/unit/live/test_polled.c
