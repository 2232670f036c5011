UNIT_TESTS += tests/unit/perf/test_cpus
tests_unit_perf_test_cpus_SOURCES = tests/unit/perf/test_cpus.c
UNIT_TESTS += tests/unit/perf/test_event
tests_unit_perf_test_event_SOURCES = tests/unit/perf/test_event.c tests/unit/perf/privilege.h
UNIT_TESTS += tests/unit/perf/test_record
tests_unit_perf_test_record_SOURCES = tests/unit/perf/test_record.c
UNIT_TESTS += tests/unit/perf/test_ring
tests_unit_perf_test_ring_SOURCES = tests/unit/perf/test_ring.c
