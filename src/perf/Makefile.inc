libperftop_a_SOURCES += \
	src/perf/attr.c src/perf/attr.h \
	src/perf/cpus.c src/perf/cpus.h \
	src/perf/event.h \
	src/perf/event_generic.c \
	src/perf/event_kinds.h \
	src/perf/event_list.c \
	src/perf/event_open.c \
	src/perf/event_pmu.c \
	src/perf/event_tracepoint.c \
	src/perf/event_vendor.c \
	src/perf/names.c src/perf/names.h \
	src/perf/record.c src/perf/record.h \
	src/perf/ring.c src/perf/ring.h \
	src/perf/sample_event.c src/perf/sample_event.h \
	src/perf/transient.h
