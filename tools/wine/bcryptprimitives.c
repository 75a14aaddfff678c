// Stands in for a DLL of Windows that Wine 8 lacks. Packages that are written in Rust, such as
// polars, import this one function from it. Only the tests need it; lt does not.
#include <windows.h>

// After windows.h, which it needs.
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* data, SIZE_T size) {
    return RtlGenRandom(data, size);
}
