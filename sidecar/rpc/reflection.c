#include "sidecar/rpc/reflection.h"

#include <grpc/reflection/v1/reflection.pb-c.h>
#include <outline.pb-c.h>

#include "sidecar/process/must.h"

/* A FileDescriptorSet of every service that is served, and of what they import. */
extern const unsigned char rpc_descriptors[];
extern const size_t rpc_descriptors_size;

enum {
    FILES_MAX = 8,
    SERVICES_MAX = 8,
    SERVICE_NAME_SIZE = 64,
};

typedef Grpc__Reflection__V1__ServerReflectionRequest Request;
typedef Grpc__Reflection__V1__ServerReflectionResponse Response;
typedef Grpc__Reflection__V1__ServiceResponse Service;

#define ASKS(what) GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_##what
#define ANSWERS(what) GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_##what

struct reflection {
    Outline__FileSet *packed;
    Outline__File *files[FILES_MAX]; /* in the order of `packed` */
    size_t service_count;
    char service_names[SERVICES_MAX][SERVICE_NAME_SIZE];
};

/* What follows "prefix." in a symbol, "" if it is the prefix itself, or else NULL. */
static const char *inside(const char *symbol, const char *prefix)
{
    size_t size = strlen(prefix);
    if (strncmp(symbol, prefix, size) != 0 || (symbol[size] != '.' && symbol[size] != '\0')) {
        return NULL;
    }
    return symbol + size + (symbol[size] == '.');
}

static bool is_among(const char *symbol, Outline__Declaration **declarations, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (inside(symbol, declarations[i]->name)) {
            return true;
        }
    }
    return false;
}

/* A member is looked for in the file of its outermost declaration. The client does the rest. */
static bool declares(const Outline__File *file, const char *symbol)
{
    const char *rest = inside(symbol, file->package);
    return rest && (is_among(rest, file->services, file->n_services) ||
                    is_among(rest, file->messages, file->n_messages) ||
                    is_among(rest, file->enums, file->n_enums));
}

static bool is_named(const Outline__File *file, const char *name)
{
    return strcmp(file->name, name) == 0;
}

/* An index into the files, or -1. */
static int find_file(const struct reflection *reflection,
                     bool (*matches)(const Outline__File *, const char *), const char *key)
{
    for (size_t i = 0; i < reflection->packed->n_files; i++) {
        if (matches(reflection->files[i], key)) {
            return (int)i;
        }
    }
    return -1;
}

static void send_error(struct rpc_call *call, Response response, enum rpc_code code,
                       const char *message)
{
    Grpc__Reflection__V1__ErrorResponse error = GRPC__REFLECTION__V1__ERROR_RESPONSE__INIT;
    error.error_code = (int32_t)code;
    error.error_message = (char *)message;
    response.message_response_case = ANSWERS(ERROR_RESPONSE);
    response.error_response = &error;
    rpc_send(call, &response.base);
}

static void send_file(const struct reflection *reflection, struct rpc_call *call, Response response,
                      int index)
{
    if (index < 0) {
        send_error(call, response, RPC_NOT_FOUND, "no such file or symbol");
        return;
    }
    const Outline__File *file = reflection->files[index];
    ProtobufCBinaryData packed[FILES_MAX] = {reflection->packed->files[index]};
    for (size_t i = 0; i < file->n_imports; i++) {
        packed[1 + i] =
            reflection->packed->files[find_file(reflection, is_named, file->imports[i])];
    }
    Grpc__Reflection__V1__FileDescriptorResponse files =
        GRPC__REFLECTION__V1__FILE_DESCRIPTOR_RESPONSE__INIT;
    files.n_file_descriptor_proto = 1 + file->n_imports;
    files.file_descriptor_proto = packed;
    response.message_response_case = ANSWERS(FILE_DESCRIPTOR_RESPONSE);
    response.file_descriptor_response = &files;
    rpc_send(call, &response.base);
}

/* No type here has extensions. */
static void send_extensions(const struct reflection *reflection, struct rpc_call *call,
                            Response response, char *type)
{
    if (find_file(reflection, declares, type) < 0) {
        send_error(call, response, RPC_NOT_FOUND, "no such type");
        return;
    }
    Grpc__Reflection__V1__ExtensionNumberResponse numbers =
        GRPC__REFLECTION__V1__EXTENSION_NUMBER_RESPONSE__INIT;
    numbers.base_type_name = type;
    response.message_response_case = ANSWERS(ALL_EXTENSION_NUMBERS_RESPONSE);
    response.all_extension_numbers_response = &numbers;
    rpc_send(call, &response.base);
}

static void send_services(struct reflection *reflection, struct rpc_call *call, Response response)
{
    Service services[SERVICES_MAX];
    Service *pointers[SERVICES_MAX];
    for (size_t i = 0; i < reflection->service_count; i++) {
        services[i] = (Service)GRPC__REFLECTION__V1__SERVICE_RESPONSE__INIT;
        services[i].name = reflection->service_names[i];
        pointers[i] = &services[i];
    }
    Grpc__Reflection__V1__ListServiceResponse list =
        GRPC__REFLECTION__V1__LIST_SERVICE_RESPONSE__INIT;
    list.n_service = reflection->service_count;
    list.service = pointers;
    response.message_response_case = ANSWERS(LIST_SERVICES_RESPONSE);
    response.list_services_response = &list;
    rpc_send(call, &response.base);
}

static void reflect(void *context, struct rpc_call *call, const ProtobufCMessage *message)
{
    struct reflection *reflection = context;
    Request *request = (Request *)message;
    Response response = GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__INIT;
    response.valid_host = request->host;
    response.original_request = request;
    switch (request->message_request_case) {
    case ASKS(FILE_BY_FILENAME):
        send_file(reflection, call, response,
                  find_file(reflection, is_named, request->file_by_filename));
        break;
    case ASKS(FILE_CONTAINING_SYMBOL):
        send_file(reflection, call, response,
                  find_file(reflection, declares, request->file_containing_symbol));
        break;
    case ASKS(FILE_CONTAINING_EXTENSION):
        send_error(call, response, RPC_NOT_FOUND, "no such extension");
        break;
    case ASKS(ALL_EXTENSION_NUMBERS_OF_TYPE):
        send_extensions(reflection, call, response, request->all_extension_numbers_of_type);
        break;
    case ASKS(LIST_SERVICES):
        send_services(reflection, call, response);
        break;
    default:
        send_error(call, response, RPC_INVALID_ARGUMENT, "the request asks for nothing");
    }
}

static void add_services(struct reflection *reflection, const Outline__File *file)
{
    for (size_t i = 0; i < file->n_services; i++) {
        MUST(reflection->service_count < SERVICES_MAX);
        snprintf(reflection->service_names[reflection->service_count++], SERVICE_NAME_SIZE, "%s.%s",
                 file->package, file->services[i]->name);
    }
}

struct reflection *reflection_new(void)
{
    struct reflection *reflection = must_allocate(calloc(1, sizeof *reflection));
    reflection->packed =
        must_allocate(outline__file_set__unpack(NULL, rpc_descriptors_size, rpc_descriptors));
    MUST(reflection->packed->n_files <= FILES_MAX);
    for (size_t i = 0; i < reflection->packed->n_files; i++) {
        ProtobufCBinaryData packed = reflection->packed->files[i];
        reflection->files[i] = must_allocate(outline__file__unpack(NULL, packed.len, packed.data));
        add_services(reflection, reflection->files[i]);
    }
    return reflection;
}

void reflection_free(struct reflection *reflection)
{
    for (size_t i = 0; i < reflection->packed->n_files; i++) {
        outline__file__free_unpacked(reflection->files[i], NULL);
    }
    outline__file_set__free_unpacked(reflection->packed, NULL);
    free(reflection);
}

struct rpc_service reflection_service(struct reflection *reflection, const char *name)
{
    static const struct rpc_method method = {
        "ServerReflectionInfo", &grpc__reflection__v1__server_reflection_request__descriptor,
        RPC_BIDIRECTIONAL, reflect, rpc_is_new_work};
    return (struct rpc_service){name, &method, 1, reflection};
}
