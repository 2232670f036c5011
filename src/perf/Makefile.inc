libperftop_a_SOURCES += src/perf/cpus.c src/perf/cpus.h
libperftop_a_SOURCES += src/perf/event.c src/perf/event.h
libperftop_a_SOURCES += src/perf/record.c src/perf/record.h
libperftop_a_SOURCES += src/perf/ring.c src/perf/ring.h
