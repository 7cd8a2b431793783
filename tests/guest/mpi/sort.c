// SPDX-License-Identifier: GPL-2.0
/*
 * sort [TIMES]: an MPI job that sorts random keys across all ranks, and checks the result.
 *
 * Each rank is responsible for one range of keys. The ranks send each other the keys of their
 * ranges, and sort what they get.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define KEYS (1 << 18)

/* What sorting must not change. */
struct digest {
	uint64_t count;
	uint64_t sum;
};

static int compare(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count + 1, size);

	if (!memory)
		MPI_Abort(MPI_COMM_WORLD, 1);
	return memory;
}

static struct digest digest_of_all(const uint32_t *keys, int count)
{
	struct digest digest = { .count = count };

	for (int i = 0; i < count; i++)
		digest.sum += (uint64_t)keys[i] * keys[i];
	MPI_Allreduce(MPI_IN_PLACE, &digest, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
	return digest;
}

/* Trades this rank's sorted keys for those of its range, and sets *count to their number. */
static uint32_t *exchange(const uint32_t *keys, int ranks, int *count)
{
	int *out = allocate(4 * ranks, sizeof(int)), *out_at = out + ranks;
	int *in = out_at + ranks, *in_at = in + ranks;
	uint32_t *mine;

	for (int i = 0; i < KEYS; i++)
		out[(uint64_t)keys[i] * ranks >> 32]++;
	MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD);
	for (int peer = 1; peer < ranks; peer++) {
		out_at[peer] = out_at[peer - 1] + out[peer - 1];
		in_at[peer] = in_at[peer - 1] + in[peer - 1];
	}
	*count = in_at[ranks - 1] + in[ranks - 1];
	mine = allocate(*count, sizeof(*mine));
	MPI_Alltoallv(keys, out, out_at, MPI_UINT32_T, mine, in, in_at, MPI_UINT32_T,
		      MPI_COMM_WORLD);
	free(out);
	return mine;
}

/* Whether no rank has a key that is less than one of a lower rank. */
static int ranks_are_in_order(const uint32_t *keys, int count, int rank)
{
	uint32_t below;
	int ordered;

	MPI_Exscan(&keys[count - 1], &below, 1, MPI_UINT32_T, MPI_MAX, MPI_COMM_WORLD);
	ordered = rank == 0 || below <= keys[0];
	MPI_Allreduce(MPI_IN_PLACE, &ordered, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
	return ordered;
}

/* Returns whether the result is right. */
static int sort(int rank, int ranks, const char *host)
{
	uint32_t *keys = allocate(KEYS, sizeof(*keys)), *mine;
	struct digest before, after;
	int count, right;

	for (int i = 0; i < KEYS; i++)
		keys[i] = mrand48();
	before = digest_of_all(keys, KEYS);

	qsort(keys, KEYS, sizeof(*keys), compare);
	mine = exchange(keys, ranks, &count);
	qsort(mine, count, sizeof(*mine), compare);
	printf("rank %d on %s has %d keys, from %08x to %08x\n", rank, host, count, mine[0],
	       mine[count - 1]);

	after = digest_of_all(mine, count);
	right = ranks_are_in_order(mine, count, rank) && after.count == before.count &&
		after.sum == before.sum;
	if (rank == 0)
		printf("%d ranks have sorted %lu keys: %s\n", ranks, after.count,
		       right ? "all are there, and in order" : "THE RESULT IS WRONG");
	free(mine);
	free(keys);
	return right;
}

int main(int argc, char **argv)
{
	int times = argc > 1 ? atoi(argv[1]) : 1;
	char host[MPI_MAX_PROCESSOR_NAME];
	int rank, ranks, length, right = 1;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	MPI_Get_processor_name(host, &length);
	setlinebuf(stdout);
	srand48(rank);
	while (right && times-- > 0)
		right = sort(rank, ranks, host);
	MPI_Finalize();
	return !right;
}
