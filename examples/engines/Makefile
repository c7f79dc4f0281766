build/emit: emit.c
	mkdir -p build
	$(CC) -std=c11 -Wall -Wextra -O2 -o $@ $<

.PHONY: check
check: build/emit
	check-golden
