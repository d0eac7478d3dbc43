/* Requests to the metrics port. What is read must not depend on how the bytes are cut up. */
#include "sidecar/metrics/http_request.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct http_request whole = {0};
    struct http_request in_bytes = {0};
    http_request_read(&whole, (struct text){(const char *)data, size});
    for (size_t i = 0; i < size; i++) {
        http_request_read(&in_bytes, (struct text){(const char *)data + i, 1});
    }
    struct text path = http_request_path(&whole);
    MUST(whole.state == in_bytes.state && text_equal(path, http_request_path(&in_bytes)));
    MUST(path.data + path.size < whole.target + HTTP_WORD_SIZE);
    MUST(whole.state != HTTP_COMPLETE || (*whole.method && *whole.target));
    return 0;
}
