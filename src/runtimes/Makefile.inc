libperftop_a_SOURCES += \
	src/runtimes/cpython.c src/runtimes/cpython.h \
	src/runtimes/futex.h \
	src/runtimes/glibc.c \
	src/runtimes/hotspot.c \
	src/runtimes/libuv.c \
	src/runtimes/musl.c \
	src/runtimes/nginx.c \
	src/runtimes/postgresql.c src/runtimes/postgresql.h \
	src/runtimes/runtime.c src/runtimes/runtime.h \
	src/runtimes/wait_rule.c src/runtimes/wait_rule.h
