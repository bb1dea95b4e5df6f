// The kernels and variables that nvcc's code registers at a program's start, and those that it loads later.
#include <stdio.h>

#include "host.h"

struct CUlib_st {
  device::Module* module;
  std::string text;  // The PTX, if it was loaded as text.
  std::vector<std::pair<void**, std::string>> managed;  // Where the host keeps each managed variable's address.
};

namespace warpwatch_host {

struct Symbol {
  device::Module* module;
  std::string name;
  device::Variable variable{};  // Once it has been asked for.
};
// By the host's stub, and by their own address, which is the cudaKernel_t.
static auto& functions = lasting<std::map<const void*, Function*>>();
static auto& symbols = lasting<std::map<const void*, Symbol>>();

static CUlib_st& library_of(void** handle) { return *reinterpret_cast<CUlib_st*>(handle); }

static Function* add_function(device::Module* module, const char* name) {
  Function* function = new Function{module, name};
  return Locked(), functions[function] = function;
}

static void forget(const device::Module* module) {
  Locked locked;
  for (auto at = functions.begin(); at != functions.end();)
    at->second->module == module ? at = functions.erase(at) : ++at;
  for (auto at = symbols.begin(); at != symbols.end();) at->second.module == module ? at = symbols.erase(at) : ++at;
}

static device::Variable variable_at(const void* symbol) {
  Locked locked;
  auto found = symbols.find(symbol);
  if (found == symbols.end()) return {};
  Symbol& known = found->second;
  if (!known.variable.address) known.variable = device::variable_of(known.module, known.name.c_str());
  return known.variable;
}

Function* function_of(const void* stub_or_handle) {
  Locked locked;
  auto found = functions.find(stub_or_handle);
  return found == functions.end() ? nullptr : found->second;
}

device::Kernel* kernel_of(const void* stub_or_handle) {
  Function* function = function_of(stub_or_handle);
  return function ? device::kernel_of(function->module, function->name.c_str()) : nullptr;
}

cudaError_t part_of_symbol(void** address, const void* symbol, size_t offset, size_t bytes) {
  device::Variable variable = variable_at(symbol);
  REQUIRE(variable.address, cudaErrorInvalidSymbol);
  REQUIRE(offset <= variable.bytes && bytes <= variable.bytes - offset, cudaErrorInvalidValue);
  return answer(address, static_cast<char*>(variable.address) + offset);
}

bool is_in_variable(const void* address) {
  Locked locked;
  for (const auto& [_, symbol] : symbols)
    if (uintptr_t(address) - uintptr_t(symbol.variable.address) < symbol.variable.bytes) return true;
  return false;
}

}  // namespace warpwatch_host

EXPORTED void** __cudaRegisterFatBinary(void* wrapper) {
  return reinterpret_cast<void**>(new CUlib_st{device::register_module(wrapper)});
}
EXPORTED void __cudaRegisterFatBinaryEnd(void**) {}
EXPORTED void __cudaUnregisterFatBinary(void** handle) { forget(library_of(handle).module); }

EXPORTED void __cudaRegisterFunction(void** handle, const char* stub, char*, const char* name, int, uint3*, uint3*,
                                     dim3*, dim3*, int*) {
  Locked locked;
  functions[stub] = add_function(library_of(handle).module, name);
}

EXPORTED void __cudaRegisterVar(void** handle, char* shadow, char*, const char* name, int, size_t, int, int) {
  Locked locked;
  symbols[shadow] = {library_of(handle).module, name};
}

EXPORTED void __cudaRegisterManagedVar(void** handle, void** address, char*, const char* name, int, size_t, int, int) {
  library_of(handle).managed.emplace_back(address, name);
}

// Host code calls this before it first touches a managed variable.
EXPORTED char __cudaInitModule(void** handle) {
  Locked locked;
  CUlib_st& library = library_of(handle);
  for (const auto& [address, name] : library.managed) {
    device::Variable variable = device::variable_of(library.module, name.c_str());
    *address = variable.address;
    symbols[variable.address] = {library.module, name, variable};
  }
  return 1;
}

API cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
  REQUIRE(function_of(stub), cudaErrorInvalidDeviceFunction);
  return answer(kernel, reinterpret_cast<cudaKernel_t>(function_of(stub)));
}
API __cudaGetKernel(cudaKernel_t* kernel, const void* stub) { return cudaGetKernel(kernel, stub); }
API cudaGetFuncBySymbol(cudaFunction_t* function, const void* stub) {
  return cudaGetKernel(reinterpret_cast<cudaKernel_t*>(function), stub);
}

API cudaGetSymbolAddress(void** address, const void* symbol) { return part_of_symbol(address, symbol, 0, 0); }
API cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  REQUIRE(variable_at(symbol).address, cudaErrorInvalidSymbol);
  return answer(bytes, variable_at(symbol).bytes);
}

#if CUDART_VERSION >= 12080
API cudaLibraryLoadData(cudaLibrary_t* loaded, const void* code, cudaJitOption*, void**, unsigned, cudaLibraryOption*,
                        void**, unsigned) {
  REQUIRE(loaded && code, cudaErrorInvalidValue);
  const char* text = static_cast<const char*>(code);
  if (!strstr(text, ".version")) device::lacks("loading machine code or a fat binary (cudaLibraryLoadData)");
  CUlib_st* library = Handles<CUlib_st>::add(new CUlib_st{nullptr, text});
  library->module = device::register_module(library->text.c_str());
  return answer(loaded, library);
}

API cudaLibraryLoadFromFile(cudaLibrary_t* loaded, const char* path, cudaJitOption*, void**, unsigned,
                            cudaLibraryOption*, void**, unsigned) {
  FILE* file = path ? fopen(path, "rb") : nullptr;
  REQUIRE(file, cudaErrorFileNotFound);
  std::string text;
  for (int byte; (byte = getc(file)) != EOF;) text += char(byte);
  fclose(file);
  return cudaLibraryLoadData(loaded, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
}

// The text stays, since the device may still point into it.
API cudaLibraryUnload(cudaLibrary_t library) {
  Locked locked;
  REQUIRE(Handles<CUlib_st>::live.erase(library), cudaErrorInvalidResourceHandle);
  return forget(library->module), cudaSuccess;
}

API cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  REQUIRE(Handles<CUlib_st>::has(library), cudaErrorInvalidResourceHandle);
  REQUIRE(name && device::kernel_of(library->module, name), cudaErrorSymbolNotFound);
  return answer(kernel, reinterpret_cast<cudaKernel_t>(add_function(library->module, name)));
}

API cudaLibraryGetGlobal(void** address, size_t* bytes, cudaLibrary_t library, const char* name) {
  REQUIRE(Handles<CUlib_st>::has(library), cudaErrorInvalidResourceHandle);
  REQUIRE(name && (address || bytes), cudaErrorInvalidValue);
  device::Variable variable = device::variable_of(library->module, name);
  REQUIRE(variable.address, cudaErrorSymbolNotFound);
  offer(address, variable.address), offer(bytes, variable.bytes);
  return cudaSuccess;
}
API cudaLibraryGetManaged(void** address, size_t* bytes, cudaLibrary_t library, const char* name) {
  return cudaLibraryGetGlobal(address, bytes, library, name);
}
#endif
