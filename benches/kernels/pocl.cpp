// Runs kernels.cl on PoCL, which compiles it for this processor and for each workgroup size.
#include "peer.h"

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

#include <fstream>
#include <iterator>

namespace {

void check(cl_int status) {
    if (status != CL_SUCCESS) fail("OpenCL error " + std::to_string(status));
}

// Calls a function whose last parameter receives its status.
template <typename Create, typename... Arguments> auto make(Create create, Arguments... arguments) {
    cl_int status;
    auto made = create(arguments..., &status);
    check(status);
    return made;
}

cl_device_id pocl_device() {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    check(clGetPlatformIDs(std::size(platforms), platforms, &count));
    for (cl_uint at = 0; at < count && at < std::size(platforms); at++) {
        char name[256];
        check(clGetPlatformInfo(platforms[at], CL_PLATFORM_NAME, sizeof name, name, nullptr));
        if (std::string(name) != "Portable Computing Language") continue;
        cl_device_id device;
        check(clGetDeviceIDs(platforms[at], CL_DEVICE_TYPE_CPU, 1, &device, nullptr));
        return device;
    }
    fail("PoCL is not installed");
}

cl_program build(cl_context context, cl_device_id device) {
    std::ifstream file("kernels.cl");
    if (!file) fail("cannot read kernels.cl in the current directory");
    std::string source(std::istreambuf_iterator<char>(file), {});
    const char* text = source.c_str();
    cl_program program = make(clCreateProgramWithSource, context, 1, &text, nullptr);
    auto options = "-cl-mad-enable -DBLOCK=" + std::to_string(BLOCK) +
                   " -DTILE=" + std::to_string(TILE) + " -DROW=" + std::to_string(ROW) +
                   " -DLEAST_KEPT=" + std::to_string(LEAST_KEPT);
    check(clBuildProgram(program, 1, &device, options.c_str(), nullptr, nullptr));
    return program;
}

} // namespace

std::optional<Timing> run_pocl(const Work& work, Data& data) {
    static cl_device_id device = pocl_device();
    static cl_context context = make(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
    static cl_command_queue queue =
        make(clCreateCommandQueueWithProperties, context, device, nullptr);
    static cl_program program = build(context, device);

    cl_kernel kernel = make(clCreateKernel, program, work.kernel.c_str());
    std::vector<cl_mem> buffers;
    for (Floats* values : {&data.a, &data.b, &data.out}) {
        size_t bytes = values->size() * sizeof(float);
        buffers.push_back(make(clCreateBuffer, context, CL_MEM_READ_WRITE, bytes, nullptr));
        check(clEnqueueWriteBuffer(queue, buffers.back(), CL_TRUE, 0, bytes, values->data(), 0,
                                   nullptr, nullptr));
        check(clSetKernelArg(kernel, buffers.size() - 1, sizeof(cl_mem), &buffers.back()));
    }
    check(clSetKernelArg(kernel, buffers.size(), sizeof work.n, &work.n));
    size_t group[] = {work.group[0], work.group[1]};
    size_t grid[] = {group[0] * work.groups[0], group[1] * work.groups[1]};
    Timing timing = measure([&] {
        cl_uint axes = grid[1] > 1 ? 2 : 1;
        check(
            clEnqueueNDRangeKernel(queue, kernel, axes, nullptr, grid, group, 0, nullptr, nullptr));
        check(clFinish(queue));
    });
    size_t bytes = data.out.size() * sizeof(float);
    check(clEnqueueReadBuffer(queue, buffers.back(), CL_TRUE, 0, bytes, data.out.data(), 0, nullptr,
                              nullptr));
    for (cl_mem buffer : buffers) check(clReleaseMemObject(buffer));
    check(clReleaseKernel(kernel));
    return timing;
}
