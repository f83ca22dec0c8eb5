// Batches of copies and hints, and the asynchronous and peer forms of copies and fills.
#include "check.h"

cudaStream_t stream;

void show(const char *what, const unsigned char *device, size_t bytes) {
    CHECK(cudaStreamSynchronize(stream));
    printf("%s: %08x\n", what, digest(download(device, bytes)));
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    std::vector<unsigned char> host = noise<unsigned char>(4096, 256);
    unsigned char *from = upload(host), *to = upload(std::vector<unsigned char>(4096));

    void *targets[] = {to, to + 100, to + 1000};
    const void *sources[] = {from + 7, host.data(), host.data() + 50};
    size_t sizes[] = {64, 300, 5}, firsts[] = {0, 1};
    cudaMemcpyAttributes attributes[2] = {{cudaMemcpySrcAccessOrderStream}, {cudaMemcpySrcAccessOrderDuringApiCall}};
    SHOW(cudaMemcpyBatchAsync(targets, sources, sizes, 3, attributes, firsts, 2, stream));
    show("batch", to, 4096);
    SHOW(cudaMemcpyBatchAsync(targets, sources, sizes, 3, attributes, firsts, 2, 0));
    SHOW(cudaMemcpyBatchAsync(targets, sources, sizes, 0, attributes, firsts, 2, stream));
    SHOW(cudaMemcpyBatchAsync(targets, sources, sizes, 3, attributes, firsts + 1, 1, stream));

    cudaArray_t array;
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<unsigned>();
    CHECK(cudaMallocArray(&array, &format, 16, 8));
    cudaMemcpy3DBatchOp box = {};
    box.src.type = cudaMemcpyOperandTypePointer, box.src.op.ptr.ptr = from, box.src.op.ptr.rowLength = 20;
    box.dst.type = cudaMemcpyOperandTypeArray, box.dst.op.array.array = array;
    box.extent = make_cudaExtent(16, 8, 1), box.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    SHOW(cudaMemcpy3DBatchAsync(1, &box, 0, stream));
    SHOW(cudaMemcpy2DToArrayAsync(array, 8, 1, from, 32, 24, 3, cudaMemcpyDeviceToDevice, stream));
    SHOW(cudaMemcpyToArrayAsync(array, 32, 5, from + 900, 100, cudaMemcpyDeviceToDevice, stream));
    SHOW(cudaMemcpy2DFromArrayAsync(to, 80, array, 0, 0, 64, 8, cudaMemcpyDeviceToDevice, stream));
    SHOW(cudaMemcpyFromArrayAsync(to + 2048, array, 16, 2, 200, cudaMemcpyDeviceToDevice, stream));
    show("through an array", to, 4096);
    box.src.op.ptr.rowLength = 8;
    SHOW(cudaMemcpy3DBatchAsync(1, &box, 0, stream));
    SHOW(cudaMemcpy3DBatchAsync(1, &box, 1, stream));

    cudaMemcpy3DPeerParms peer = {};
    peer.srcPtr = make_cudaPitchedPtr(from, 32, 32, 4), peer.dstPtr = make_cudaPitchedPtr(to, 64, 64, 8);
    peer.dstPos = make_cudaPos(3, 2, 1), peer.extent = make_cudaExtent(20, 3, 2);
    SHOW(cudaMemcpy3DPeerAsync(&peer, stream));
    SHOW(cudaMemcpyPeerAsync(to + 3000, 0, from, 0, 77, stream));
    SHOW(cudaMemset2DAsync(to + 3100, 50, 0x1AB, 9, 4, stream));
    SHOW(cudaMemset3DAsync(make_cudaPitchedPtr(to + 3400, 32, 32, 4), 7, make_cudaExtent(5, 3, 3), stream));
    show("peers and fills", to, 4096);
    SHOW(cudaMemcpy3DPeer(&peer));
    peer.dstDevice = 99;
    SHOW(cudaMemcpy3DPeer(&peer));
    SHOW(cudaMemcpyPeerAsync(to, 0, from, -1, 4, stream));
    SHOW(cudaMemset2DAsync(to, 4, 0, 8, 2, stream));
    SHOW(cudaMemset3DAsync(make_cudaPitchedPtr(to, 4, 4, 4), 7, make_cudaExtent(5, 3, 3), stream));

    char *managed;
    CHECK(cudaMallocManaged(&managed, 1 << 20, cudaMemAttachHost));
    SHOW(cudaStreamAttachMemAsync(stream, managed));
    SHOW(cudaStreamAttachMemAsync(stream, managed, 16));
    SHOW(cudaStreamAttachMemAsync(0, managed, 0, cudaMemAttachSingle));
    SHOW(cudaStreamAttachMemAsync(stream, to));
    void *ranges[] = {managed, managed + (1 << 19)};
    size_t lengths[] = {1 << 19, 1 << 19};
    cudaMemLocation places[] = {{cudaMemLocationTypeDevice, 0}, {cudaMemLocationTypeHost, 0}};
    SHOW(cudaMemPrefetchBatchAsync(ranges, lengths, 2, places, firsts, 2, 0, stream));
    CHECK(cudaStreamSynchronize(stream));
    for (void *range : ranges) {
        int where = 9, mostly = 9;
        void *answers[] = {&where, &mostly};
        size_t answerSizes[] = {4, 4};
        cudaMemRangeAttribute queries[] = {cudaMemRangeAttributeLastPrefetchLocation, cudaMemRangeAttributeReadMostly};
        SHOW(cudaMemRangeGetAttributes(answers, answerSizes, queries, 2, range, 1 << 19));
        printf("at %d, read mostly %d\n", where, mostly);
    }
    SHOW(cudaMemDiscardBatchAsync(ranges, lengths, 2, 0, stream));
    SHOW(cudaMemDiscardAndPrefetchBatchAsync(ranges, lengths, 2, places, firsts, 2, 0, stream));
    SHOW(cudaMemPrefetchAsync(managed, 16, {cudaMemLocationTypeDevice, 99}, 0, stream));
    SHOW(cudaMemAdvise(managed, 16, cudaMemAdviseSetPreferredLocation, {cudaMemLocationTypeDevice, 99}));
    SHOW(cudaMemPrefetchAsync(managed, 0, places[0], 0, stream));
    SHOW(cudaStreamSynchronize(stream));
}
