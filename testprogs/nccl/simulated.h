/* The calls of NCCL and of CUDA's run-time that the test programs make, as NVIDIA documents them. */
#include <stddef.h>

typedef struct { char internal[128]; } ncclUniqueId;
typedef struct member *ncclComm_t;
enum { ncclSum = 0, ncclFloat = 7, cudaMemcpyDeviceToHost = 2 };

int ncclGetUniqueId(ncclUniqueId *id);
int ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank);
int ncclCommDestroy(ncclComm_t comm);
int ncclAllReduce(const void *in, void *out, size_t count, int type, int op, ncclComm_t comm, void *stream);
int ncclBroadcast(const void *in, void *out, size_t count, int type, int root, ncclComm_t comm, void *stream);
int ncclSend(const void *data, size_t count, int type, int peer, ncclComm_t comm, void *stream);
int ncclRecv(void *data, size_t count, int type, int peer, ncclComm_t comm, void *stream);
int cudaStreamSynchronize(void *stream);
int cudaMemcpy(void *to, const void *from, size_t bytes, int direction);
int cudaMalloc(void **memory, size_t bytes);
int cudaLaunchHostFunc(void *stream, void (*function)(void *), void *argument);
