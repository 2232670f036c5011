libperftop_a_SOURCES += \
	src/live/chains/chains.c src/live/chains/chains.h \
	src/live/chains/episodes.c src/live/chains/episodes.h \
	src/live/chains/lock_holders.c src/live/chains/lock_holders.h \
	src/live/chains/open_waits.c src/live/chains/open_waits.h \
	src/live/chains/other_side.h \
	src/live/chains/search.c src/live/chains/search.h \
	src/live/chains/servers.c src/live/chains/servers.h \
	src/live/chains/stall_finder.c src/live/chains/stall_finder.h
