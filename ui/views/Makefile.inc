libperftop_a_SOURCES += \
	ui/views/annotate.c ui/views/annotate.h \
	ui/views/causes.c \
	ui/views/cgroups.c \
	ui/views/chooser.c ui/views/chooser.h \
	ui/views/cpus.c \
	ui/views/flame.c ui/views/flame.h \
	ui/views/flame_draw.c \
	ui/views/follow.c ui/views/follow.h \
	ui/views/frames.c \
	ui/views/goroutines.c ui/views/goroutines.h \
	ui/views/help.c \
	ui/views/hot.c \
	ui/views/lines.c ui/views/lines.h \
	ui/views/regions.c \
	ui/views/scene.h \
	ui/views/table.c ui/views/table.h \
	ui/views/tasks.c \
	ui/views/view.c ui/views/view.h \
	ui/views/waits.c ui/views/waits.h
