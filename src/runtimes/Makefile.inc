libperftop_a_SOURCES += \
	src/runtimes/cpython.c \
	src/runtimes/glibc.c \
	src/runtimes/postgresql.c \
	src/runtimes/runtime.c src/runtimes/runtime.h \
	src/runtimes/wait_rule.h
