// Wine 8 lacks this library, from which Rust gets random numbers. Windows has its own, so this is never shipped.
unsigned char SystemFunction036(void *buffer, unsigned long length);

__declspec(dllexport) int ProcessPrng(void *buffer, unsigned long long length) {
    return SystemFunction036(buffer, length);
}
