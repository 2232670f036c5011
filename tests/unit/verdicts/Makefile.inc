UNIT_TESTS += tests/unit/verdicts/test_classify
tests_unit_verdicts_test_classify_SOURCES = tests/unit/verdicts/test_classify.c
UNIT_TESTS += tests/unit/verdicts/test_syscalls
tests_unit_verdicts_test_syscalls_SOURCES = tests/unit/verdicts/test_syscalls.c
