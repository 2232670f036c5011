libperftop_a_SOURCES += \
	src/analysis/totals/sleeper.h \
	src/analysis/totals/span_total.c src/analysis/totals/span_total.h \
	src/analysis/totals/thread_total.c src/analysis/totals/thread_total.h \
	src/analysis/totals/total.c src/analysis/totals/total.h \
	src/analysis/totals/wait_total.c src/analysis/totals/wait_total.h
