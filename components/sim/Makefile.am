# The stand-in drivers of the tests each link their own copy of the engine.
noinst_LTLIBRARIES += %D%/libsim-engine.la
%C%_libsim_engine_la_SOURCES = \
	%D%/engine/address_space.c \
	%D%/engine/calls.c \
	%D%/engine/context.c \
	%D%/engine/engine.h \
	%D%/engine/event.c \
	%D%/engine/graph.c \
	%D%/engine/internal.h \
	%D%/engine/kernel.h \
	%D%/engine/memory.c \
	%D%/engine/polling.c \
	%D%/engine/scheduler.c \
	%D%/engine/stream.c \
	%D%/engine/work.c

component_LTLIBRARIES += %D%/agate_accelerator_sim.la
%C%_agate_accelerator_sim_la_LDFLAGS = $(COMPONENT_LDFLAGS)
%C%_agate_accelerator_sim_la_LIBADD = %D%/libsim-engine.la
%C%_agate_accelerator_sim_la_SOURCES = \
	%D%/component.c \
	%D%/context.c \
	%D%/control.h \
	%D%/ipc.c \
	%D%/memory.c \
	%D%/sim.h \
	%D%/stream.c
