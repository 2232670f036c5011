libperftop_a_SOURCES += \
	src/live/sampling/sample_list.c src/live/sampling/sample_list.h \
	src/live/sampling/sampler.c src/live/sampling/sampler.h
