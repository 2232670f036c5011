# A cmocka program named test_NAME needs only its name and its sources: LDADD is the default.
LDADD = tests/libsupport.a $(PERFTOP_LIBS) $(CMOCKA_LIBS)
UNIT_TESTS =
check_PROGRAMS += $(UNIT_TESTS)
TESTS += $(UNIT_TESTS)

check_LIBRARIES += tests/libsupport.a
tests_libsupport_a_SOURCES = tests/unit/unit.h tests/unit/unit.c

include tests/unit/analysis/Makefile.inc
include tests/unit/base/Makefile.inc
include tests/unit/live/Makefile.inc
include tests/unit/options/Makefile.inc
include tests/unit/perf/Makefile.inc
include tests/unit/present/Makefile.inc
include tests/unit/report/Makefile.inc
include tests/unit/run/Makefile.inc
include tests/unit/runtimes/Makefile.inc
include tests/unit/snapshot/Makefile.inc
include tests/unit/symbols/Makefile.inc
include tests/unit/verdicts/Makefile.inc
include tests/screen/Makefile.inc
include tests/workloads/Makefile.inc
include tests/switches/Makefile.inc
include tests/vm/Makefile.inc
include tests/bench/Makefile.inc
include tests/fuzz/Makefile.inc
include tests/consumers/Makefile.inc
include tests/install/Makefile.inc
include tests/stress/Makefile.inc
include tests/live/Makefile.inc
include tests/runtimes/Makefile.inc
