libperftop_a_SOURCES += \
	ui/app/arrange.c ui/app/arrange.h \
	ui/app/controller.c ui/app/controller.h \
	ui/app/draw.c \
	ui/app/header.c ui/app/header.h \
	ui/app/input.c \
	ui/app/late_frames.c ui/app/late_frames.h \
	ui/app/machine_lines.c ui/app/machine_lines.h \
	ui/app/playhead.c ui/app/playhead.h \
	ui/app/prompt.c ui/app/prompt.h \
	ui/app/remembered.c ui/app/remembered.h \
	ui/app/screen_loop.c ui/app/screen_loop.h \
	ui/app/timeline.c ui/app/timeline.h \
	ui/app/ui.c ui/app/ui.h
