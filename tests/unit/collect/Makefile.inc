UNIT_TESTS += tests/unit/collect/test_storm
tests_unit_collect_test_storm_SOURCES = tests/unit/collect/test_storm.c
