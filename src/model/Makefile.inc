libperftop_a_SOURCES += \
	src/model/annotation.c src/model/annotation.h \
	src/model/chain_set.c src/model/chain_set.h \
	src/model/copy.c src/model/copy.h \
	src/model/ending.h \
	src/model/filter.c src/model/filter.h \
	src/model/frame.c src/model/frame.h \
	src/model/goroutines.c src/model/goroutines.h \
	src/model/interval.c src/model/interval.h \
	src/model/machine.h \
	src/model/producer.h \
	src/model/reason.c src/model/reason.h \
	src/model/region_sums.c src/model/region_sums.h \
	src/model/restack.c src/model/restack.h \
	src/model/session.c src/model/session.h \
	src/model/source.h \
	src/model/stack.c src/model/stack.h \
	src/model/stalls.c src/model/stalls.h \
	src/model/usage.c src/model/usage.h
