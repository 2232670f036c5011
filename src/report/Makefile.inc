libperftop_a_SOURCES += \
	src/report/annotation.c src/report/annotation.h \
	src/report/csv.c \
	src/report/diff.h \
	src/report/diff_json.c \
	src/report/diff_text.c \
	src/report/format.c src/report/format.h \
	src/report/json.c src/report/json.h \
	src/report/json_causes.c src/report/json_causes.h \
	src/report/json_frames.c src/report/json_frames.h \
	src/report/json_machine.c src/report/json_machine.h \
	src/report/json_waits.c src/report/json_waits.h \
	src/report/line_width.h \
	src/report/metrics.c src/report/metrics.h \
	src/report/prometheus.c \
	src/report/steps.c src/report/steps.h \
	src/report/text.c src/report/text.h \
	src/report/trace.c src/report/trace.h \
	src/report/trace_events.c src/report/trace_events.h \
	src/report/trace_threads.c src/report/trace_threads.h \
	src/report/why.c src/report/why.h
