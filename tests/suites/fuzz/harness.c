// SPDX-License-Identifier: GPL-2.0
/*
 * Runs KUnit cases of the driver in a process, with libFuzzer's input for their random numbers.
 * The first byte chooses the case, which is abandoned once it has drawn all the others.
 * CASES lists the COUNT cases.  Whatever of the kernel they need and is not Rust stands here.
 */

#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

typedef void run_case(void *test);

run_case CASES;
static run_case *const cases[] = { CASES };

struct block {
	LIST_ENTRY(block) link;
	char data[];
};

static LIST_HEAD(, block) blocks;
static const uint8_t *input, *input_end;
static jmp_buf exhausted;
/* Room for a struct kunit. */
static uint64_t test[512];

uint64_t mthca_fuzz_draw(uint32_t bytes)
{
	uint64_t value = 0;

	if (input_end - input < bytes)
		_longjmp(exhausted, 1);
	memcpy(&value, input, bytes);
	input += bytes;
	return value;
}

void kfree(void *data)
{
	if (data) {
		struct block *block = (struct block *)data - 1;

		LIST_REMOVE(block, link);
		free(block);
	}
}

void *rust_helper_krealloc_node_align(void *data, size_t size)
{
	struct block *block = data ? (struct block *)data - 1 : NULL;

	if (!size) {
		kfree(data);
		return NULL;
	}
	if (block)
		LIST_REMOVE(block, link);
	block = realloc(block, sizeof(*block) + size);
	LIST_INSERT_HEAD(&blocks, block, link);
	return block->data;
}

void *rust_helper_vrealloc_node_align(void *data, size_t size)
{
	return rust_helper_krealloc_node_align(data, size);
}

void *rust_helper_kvrealloc_node_align(void *data, size_t size)
{
	return rust_helper_krealloc_node_align(data, size);
}

void *bitmap_zalloc(unsigned int bits)
{
	size_t size = (bits / 64 + 1) * sizeof(uint64_t);

	return memset(rust_helper_krealloc_node_align(NULL, size), 0, size);
}

void bitmap_free(void *bitmap)
{
	kfree(bitmap);
}

void rust_helper___set_bit(size_t bit, uint64_t *bitmap)
{
	bitmap[bit / 64] |= 1ULL << bit % 64;
}

void rust_helper___clear_bit(size_t bit, uint64_t *bitmap)
{
	bitmap[bit / 64] &= ~(1ULL << bit % 64);
}

size_t _find_next_zero_bit(const uint64_t *bitmap, size_t bits, size_t bit)
{
	while (bit < bits && bitmap[bit / 64] >> bit % 64 & 1)
		bit++;
	return bit < bits ? bit : bits;
}

int rust_helper_REFCOUNT_INIT(int count)
{
	return count;
}

void rust_helper_refcount_inc(int *count)
{
	++*count;
}

bool rust_helper_refcount_dec_and_test(int *count)
{
	return !--*count;
}

/* Outside a test, an assertion that fails prints its place. */
void *rust_helper_kunit_get_current_test(void)
{
	return NULL;
}

char *rust_fmt_argument(char *start, char *end, const void *arguments);

/* Only a panic prints, with a module's name before its message, or an assertion that fails. */
int _printk(const char *format, const void *first, const void *second)
{
	char text[512] = "";

	rust_fmt_argument(text, text + sizeof(text) - 1, strstr(format, "%s") ? second : first);
	fputs(text, stderr);
	abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size || data[0] >= COUNT)
		return -1;
	input = data + 1;
	input_end = data + size;
	if (!_setjmp(exhausted))
		cases[data[0]](test);
	while (!LIST_EMPTY(&blocks))
		kfree(LIST_FIRST(&blocks)->data);
	return 0;
}
