tests_libsupport_a_SOURCES += tests/unit/fake.h tests/unit/fake.c
