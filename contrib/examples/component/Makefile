# SPDX-License-Identifier: BSD-3-Clause
# Builds against an installed Agate, found by pkg-config. A component links against nothing of it.
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g -Wall -Wextra

COMPONENT = agate_accelerator_example.so

$(COMPONENT): example.c
	$(CC) -std=c11 -pthread -shared -fPIC -fvisibility=hidden $$($(PKG_CONFIG) --cflags agate) \
		$(CFLAGS) $(LDFLAGS) -o $@ example.c

check: $(COMPONENT)
	AGATE_MCA_mca_base_component_path='$(CURDIR)' agate-conformance example

install: $(COMPONENT)
	install -D -t "$(DESTDIR)$$($(PKG_CONFIG) --variable=componentdir agate)" $(COMPONENT)

clean:
	rm -f $(COMPONENT)

.PHONY: check install clean
