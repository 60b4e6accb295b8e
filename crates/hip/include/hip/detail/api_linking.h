/* Libraries, and linking at run time. These calls return hipErrorNotSupported. */
#pragma once

#include "api_launch.h"

typedef struct ihipLibrary_t* hipLibrary_t;
typedef struct ihipKernel_t* hipKernel_t;
typedef struct ihipLinkState_t* hipLinkState_t;

typedef enum hipLibraryOption_e {
  hipLibraryHostUniversalFunctionAndDataTable = 0,
  hipLibraryBinaryIsPreserved = 1,
} hipLibraryOption;

typedef enum hipJitInputType {
  hipJitInputCubin = 0,
  hipJitInputPtx = 1,
  hipJitInputFatBinary = 2,
  hipJitInputObject = 3,
  hipJitInputLibrary = 4,
  hipJitInputNvvm = 5,
  hipJitInputLLVMBitcode = 100,
  hipJitInputLLVMBundledBitcode = 101,
  hipJitInputLLVMArchivesOfBundledBitcode = 102,
  hipJitInputSpirv = 103,
} hipJitInputType;

__AQLGRAPH_BEGIN_C

hipError_t hipLibraryLoadData(hipLibrary_t*, const void* image, hipJitOption*, void**, unsigned,
                              hipLibraryOption*, void**, unsigned);
hipError_t hipLibraryLoadFromFile(hipLibrary_t*, const char* path, hipJitOption*, void**, unsigned,
                                  hipLibraryOption*, void**, unsigned);
hipError_t hipLibraryUnload(hipLibrary_t);
hipError_t hipLibraryGetKernel(hipKernel_t*, hipLibrary_t, const char* name);
hipError_t hipLibraryGetKernelCount(unsigned*, hipLibrary_t);
hipError_t hipLibraryEnumerateKernels(hipKernel_t*, unsigned, hipLibrary_t);
hipError_t hipKernelGetLibrary(hipLibrary_t*, hipKernel_t);
hipError_t hipKernelGetName(const char**, hipKernel_t);
hipError_t hipModuleGetFunctionCount(unsigned*, hipModule_t);

hipError_t hipLinkCreate(unsigned, hipJitOption*, void**, hipLinkState_t*);
hipError_t hipLinkAddData(hipLinkState_t, hipJitInputType, void*, size_t, const char* name,
                          unsigned, hipJitOption*, void**);
hipError_t hipLinkAddFile(hipLinkState_t, hipJitInputType, const char* path, unsigned,
                          hipJitOption*, void**);
hipError_t hipLinkComplete(hipLinkState_t, void** image, size_t*);
hipError_t hipLinkDestroy(hipLinkState_t);

__AQLGRAPH_END_C
