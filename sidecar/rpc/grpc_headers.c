#include "sidecar/rpc/grpc_headers.h"

#include <strings.h>

enum {
    TIMEOUT_DIGITS_MAX = 8,
};

/* "application/grpc", alone or before "+proto" or parameters; not "application/grpc-web". */
static bool is_grpc_content_type(struct text value)
{
    struct text type = text_of("application/grpc");
    if (value.size < type.size || strncasecmp(value.data, type.data, type.size) != 0) {
        return false;
    }
    return value.size == type.size || value.data[type.size] == '+' || value.data[type.size] == ';';
}

static void add_path(struct grpc_request *request, struct text value)
{
    if (request->has_path) {
        request->fault = "the request has two :path headers; send one";
    }
    request->has_path = true;
    request->path_size = value.size < sizeof request->path ? value.size : sizeof request->path;
    memcpy(request->path, value.data, request->path_size);
}

void grpc_request_add(struct grpc_request *request, struct text name, struct text value)
{
    if (text_equal(name, text_of(":path"))) {
        add_path(request, value);
    } else if (text_equal(name, text_of(":method"))) {
        request->is_post = text_equal(value, text_of("POST"));
    } else if (text_equal(name, text_of("content-type"))) {
        request->is_grpc = is_grpc_content_type(value);
    } else if (text_equal(name, text_of("grpc-encoding"))) {
        request->names_compression = !text_equal(value, text_of("identity"));
    } else if (text_equal(name, text_of("grpc-timeout"))) {
        request->has_timeout = grpc_timeout_parse(value, &request->timeout);
        if (!request->has_timeout) {
            request->fault = "grpc-timeout is malformed; send up to 8 digits and one of HMSmun";
        }
    }
}

void grpc_request_route(const struct grpc_request *request, struct text *service,
                        struct text *method)
{
    struct text path = {request->path, request->path_size};
    const char *slash = memrchr(path.data, '/', path.size);
    if (!slash || slash == path.data || path.data[0] != '/') {
        *service = path;
        *method = text_of("");
        return;
    }
    *service = (struct text){path.data + 1, (size_t)(slash - path.data) - 1};
    *method = (struct text){slash + 1, path.size - service->size - 2};
}

static nanos timeout_unit(char letter)
{
    switch (letter) {
    case 'H':
        return 3600 * SECOND;
    case 'M':
        return 60 * SECOND;
    case 'S':
        return SECOND;
    case 'm':
        return MILLISECOND;
    case 'u':
        return MICROSECOND;
    case 'n':
        return 1;
    default:
        return 0;
    }
}

bool grpc_timeout_parse(struct text value, nanos *timeout)
{
    if (value.size < 2 || value.size > TIMEOUT_DIGITS_MAX + 1) {
        return false;
    }
    nanos unit = timeout_unit(value.data[value.size - 1]);
    if (unit == 0) {
        return false;
    }
    nanos count = 0;
    for (size_t i = 0; i < value.size - 1; i++) {
        if (value.data[i] < '0' || value.data[i] > '9') {
            return false;
        }
        count = count * 10 + (value.data[i] - '0');
    }
    *timeout = count > (NEVER - 1) / unit ? NEVER - 1 : count * unit;
    return true;
}

size_t grpc_message_encode(struct text message, char *out)
{
    static const char digits[] = "0123456789ABCDEF";
    size_t size = 0;
    for (size_t i = 0; i < message.size; i++) {
        uint8_t byte = (uint8_t)message.data[i];
        /* HTTP/2 forbids a space at either end of a value. */
        bool outer_space = byte == ' ' && (i == 0 || i == message.size - 1);
        if (byte < ' ' || byte > '~' || byte == '%' || outer_space) {
            out[size++] = '%';
            out[size++] = digits[byte >> 4];
            out[size++] = digits[byte & 0xf];
        } else {
            out[size++] = (char)byte;
        }
    }
    return size;
}
