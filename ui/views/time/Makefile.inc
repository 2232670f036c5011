libperftop_a_SOURCES += \
	ui/views/time/latency.c \
	ui/views/time/stalls.c \
	ui/views/time/steps.c
