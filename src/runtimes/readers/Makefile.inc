libperftop_a_SOURCES += \
	src/runtimes/readers/cpython_code.c src/runtimes/readers/cpython_code.h \
	src/runtimes/readers/cpython_layout.c src/runtimes/readers/cpython_layout.h \
	src/runtimes/readers/cpython_locks.c src/runtimes/readers/cpython_locks.h \
	src/runtimes/readers/cpython_objects.c src/runtimes/readers/cpython_objects.h \
	src/runtimes/readers/cpython_reader.c \
	src/runtimes/readers/go_layout.c src/runtimes/readers/go_layout.h \
	src/runtimes/readers/go_reader.c \
	src/runtimes/readers/hotspot_code.c src/runtimes/readers/hotspot_code.h \
	src/runtimes/readers/hotspot_heap.c src/runtimes/readers/hotspot_heap.h \
	src/runtimes/readers/hotspot_layout.c src/runtimes/readers/hotspot_layout.h \
	src/runtimes/readers/hotspot_locks.c src/runtimes/readers/hotspot_locks.h \
	src/runtimes/readers/hotspot_methods.c src/runtimes/readers/hotspot_methods.h \
	src/runtimes/readers/hotspot_reader.c \
	src/runtimes/readers/hotspot_threads.c src/runtimes/readers/hotspot_threads.h \
	src/runtimes/readers/memory.c src/runtimes/readers/memory.h \
	src/runtimes/readers/reader.h \
	src/runtimes/readers/v8_reader.c
