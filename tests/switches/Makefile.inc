# A perftop that obeys the PERFTOP_TEST_ variables. Its own test_switch.c is linked before the
# library, and so takes the place of the library's.
check_PROGRAMS += tests/switches/perftop
tests_switches_perftop_SOURCES = $(perftop_SOURCES) tests/switches/test_switch.c
nodist_tests_switches_perftop_SOURCES = $(nodist_perftop_SOURCES)
tests_switches_perftop_LDFLAGS = $(perftop_LDFLAGS)
tests_switches_perftop_LDADD = $(PERFTOP_LIBS)
