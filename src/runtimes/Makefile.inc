libperftop_a_SOURCES += \
	src/runtimes/cpython.c \
	src/runtimes/futex.h \
	src/runtimes/glibc.c \
	src/runtimes/go.c \
	src/runtimes/hotspot.c \
	src/runtimes/musl.c \
	src/runtimes/nginx.c \
	src/runtimes/node.c \
	src/runtimes/postgresql.c src/runtimes/postgresql.h \
	src/runtimes/runtime.c src/runtimes/runtime.h \
	src/runtimes/runtime_processes.c src/runtimes/runtime_processes.h \
	src/runtimes/wait_rule.c src/runtimes/wait_rule.h
