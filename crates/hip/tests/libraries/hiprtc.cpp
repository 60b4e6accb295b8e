#include "check.h"

#include <hip/hiprtc.h>

#include <vector>

#define CHECK_RTC(call) CHECK_EQ(call, HIPRTC_SUCCESS)

static std::string log_of(hiprtcProgram program) {
    size_t bytes;
    CHECK_RTC(hiprtcGetProgramLogSize(program, &bytes));
    std::string log(bytes + 1, 0);
    CHECK_RTC(hiprtcGetProgramLog(program, log.data()));
    return log.c_str();
}

static std::vector<char> compiled(hiprtcProgram program, std::vector<const char*> options) {
    const hiprtcResult result = hiprtcCompileProgram(program, options.size(), options.data());
    CHECK_EQ(log_of(program), "");
    CHECK_RTC(result);
    size_t bytes;
    CHECK_RTC(hiprtcGetCodeSize(program, &bytes));
    std::vector<char> code(bytes);
    CHECK_RTC(hiprtcGetCode(program, code.data()));
    return code;
}

static int stored_by(hipModule_t module, const char* name) {
    hipFunction_t kernel;
    int* out;
    void* arguments[] = {&out};
    CHECK_HIP(hipMallocManaged((void**)&out, sizeof *out));
    CHECK_HIP(hipModuleGetFunction(&kernel, module, name));
    CHECK_HIP(hipModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    CHECK_HIP(hipDeviceSynchronize());
    return *out;
}

CASE(a_program_has_headers_options_and_lowered_names) {
    const char* source = "\xef\xbb\xbf#include <deep/one.h>\r\n"
                         "#include \"../../two.h\"\r\n"
                         "namespace n { __device__ int base = 100; }\r\n"
                         "template <int N, class T> static __global__ void add(T* out) {\r\n"
                         "    *out = n::base + N + one + two + THREE + __half2int_rn(2.0f)\r\n"
                         "        + hip_bfloat16(1) + make_hipComplex(1, 0).x;\r\n"
                         "} // no line break";
    const char *names[] = {"deep/one.h", "../../two.h"},
               *headers[] = {"constexpr int one = 1;", "constexpr int two = 2;"};
    hiprtcProgram program;
    CHECK_RTC(hiprtcCreateProgram(&program, source, "add.cu", 2, headers, names));
    const char *kernel, *variable;
    for (const char* expression : {"add<20, int>", "&n::base"})
        CHECK_RTC(hiprtcAddNameExpression(program, expression));
    CHECK_EQ(hiprtcGetLoweredName(program, "&n::base", &variable),
             HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION);

    hipDeviceProp_t device;
    CHECK_HIP(hipGetDeviceProperties(&device, 0));
    const std::string architecture = std::string("--gpu-architecture=") + device.gcnArchName;
    const std::vector<char> code = compiled(program, {"-DTHREE=3", "-Wall", architecture.c_str()});
    CHECK_RTC(hiprtcGetLoweredName(program, "add<20, int>", &kernel));
    CHECK_RTC(hiprtcGetLoweredName(program, "&n::base", &variable));
    CHECK_EQ(std::string(variable), "_ZN1n4baseE");
    CHECK_EQ(hiprtcGetLoweredName(program, "add", &kernel), HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID);
    CHECK_EQ(hiprtcAddNameExpression(program, "add<1, int>"),
             HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION);

    hipModule_t module;
    CHECK_HIP(hipModuleLoadData(&module, code.data()));
    CHECK_EQ(stored_by(module, kernel), 130);
    CHECK_RTC(hiprtcDestroyProgram(&program));
}

CASE(a_fault_is_in_the_log_under_the_programs_name) {
    hiprtcProgram program;
    const char *name = "/etc/absolute.h", *text = "";
    CHECK_EQ(hiprtcCreateProgram(&program, "", "", 1, &text, &name), HIPRTC_ERROR_INVALID_INPUT);
    CHECK_EQ(hiprtcCreateProgram(&program, nullptr, "", 0, nullptr, nullptr),
             HIPRTC_ERROR_INVALID_INPUT);
    CHECK_RTC(hiprtcCreateProgram(&program, "\nint x = missing;", "a \"b\".cu", 0, nullptr, nullptr));
    CHECK_EQ(hiprtcCompileProgram(program, 0, nullptr), HIPRTC_ERROR_COMPILATION);
    CHECK(log_of(program).find("a \"b\".cu:2:9: error: use of undeclared") != std::string::npos);
    size_t bytes;
    CHECK_EQ(hiprtcGetCodeSize(program, &bytes), HIPRTC_ERROR_INVALID_PROGRAM);
}

CASE(relocatable_programs_are_linked) {
    hiprtcLinkState link;
    CHECK_RTC(hiprtcLinkCreate(0, nullptr, nullptr, &link));
    void* code;
    size_t bytes;
    for (const char* source :
         {"__device__ int other(); extern \"C\" __global__ void k(int* out) { *out = other(); }",
          "__device__ int other() { return 9; }"}) {
        CHECK_EQ(hiprtcLinkComplete(link, &code, &bytes), HIPRTC_ERROR_LINKING);
        hiprtcProgram program;
        CHECK_RTC(hiprtcCreateProgram(&program, source, nullptr, 0, nullptr, nullptr));
        std::vector<char> part = compiled(program, {"-fgpu-rdc"});
        CHECK_RTC(hiprtcLinkAddData(link, HIPRTC_JIT_INPUT_LLVM_BITCODE, part.data(), part.size(),
                                    "part", 0, nullptr, nullptr));
    }
    CHECK_RTC(hiprtcLinkComplete(link, &code, &bytes));
    hipModule_t module;
    CHECK_HIP(hipModuleLoadData(&module, code));
    CHECK_EQ(stored_by(module, "k"), 9);
    CHECK_RTC(hiprtcLinkDestroy(link));
}
