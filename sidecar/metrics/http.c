#include "sidecar/metrics/http.h"

#include <errno.h>
#include <http_parser.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/list.h"
#include "common/text.h"
#include "sidecar/process/must.h"
#include "sidecar/process/tcp.h"

#define ACCEPT_PAUSE_SECONDS 1.0

enum {
    TARGET_SIZE = 256, /* the rest of a longer target is dropped: it can only be a query */
};

struct http_server {
    struct ev_loop *loop;
    struct http_page page;
    ev_io listener;
    ev_timer accept_pause;
    struct list connections; /* oldest first */
    size_t connection_count;
};

struct connection {
    struct http_server *server;
    struct list link;
    ev_io io;
    ev_timer deadline;
    http_parser parser;
    size_t received;
    char target[TARGET_SIZE];
    bool request_complete;
    char *response; /* NULL while the request is being read */
    size_t response_size, sent;
};

static void close_connection(struct connection *connection)
{
    struct http_server *server = connection->server;
    ev_io_stop(server->loop, &connection->io);
    ev_timer_stop(server->loop, &connection->deadline);
    close(connection->io.fd);
    list_remove(&connection->link);
    server->connection_count--;
    free(connection->response);
    free(connection);
}

static void close_oldest(struct http_server *server)
{
    close_connection(CONTAINER_OF(list_pop(&server->connections), struct connection, link));
}

static void respond(struct connection *connection, enum http_status status)
{
    const struct http_page *page = &connection->server->page;
    char *body = NULL;
    size_t body_size = 0;
    FILE *out = must_allocate(open_memstream(&body, &body_size));
    if (status == HTTP_STATUS_OK) {
        page->write(page->context, out);
    } else {
        fprintf(out, "%s; ask for GET %s\n", http_status_str(status), page->path);
    }
    MUST(fclose(out) == 0);

    int size = asprintf(&connection->response,
                        "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
                        "Allow: GET, HEAD\r\nConnection: close\r\n\r\n%s",
                        status, http_status_str(status), page->content_type, body_size,
                        connection->parser.method == HTTP_HEAD ? "" : body);
    MUST(size > 0);
    free(body);
    connection->response_size = (size_t)size;
    ev_io_stop(connection->server->loop, &connection->io);
    ev_io_set(&connection->io, connection->io.fd, EV_WRITE);
    ev_io_start(connection->server->loop, &connection->io);
}

static enum http_status judge_request(const struct connection *connection)
{
    struct http_parser_url url = {0};
    if (http_parser_parse_url(connection->target, strlen(connection->target), 0, &url) != 0) {
        return HTTP_STATUS_BAD_REQUEST;
    }
    struct text path = {connection->target + url.field_data[UF_PATH].off,
                        url.field_data[UF_PATH].len};
    if (!text_equal(path, text_of(connection->server->page.path))) {
        return HTTP_STATUS_NOT_FOUND;
    }
    bool reads = connection->parser.method == HTTP_GET || connection->parser.method == HTTP_HEAD;
    return reads ? HTTP_STATUS_OK : HTTP_STATUS_METHOD_NOT_ALLOWED;
}

static int on_target(http_parser *parser, const char *part, size_t size)
{
    struct connection *connection = parser->data;
    size_t used = strlen(connection->target);
    snprintf(connection->target + used, TARGET_SIZE - used, "%.*s", (int)size, part);
    return 0;
}

static int on_request_complete(http_parser *parser)
{
    ((struct connection *)parser->data)->request_complete = true;
    http_parser_pause(parser, 1);
    return 0;
}

static bool must_retry(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

/* Both return whether the connection has more to do. */
static bool receive_request(struct connection *connection)
{
    static const http_parser_settings settings = {.on_url = on_target,
                                                  .on_message_complete = on_request_complete};
    char data[HTTP_REQUEST_SIZE_MAX];
    ssize_t size = recv(connection->io.fd, data, sizeof data - connection->received, 0);
    if (size <= 0) {
        return must_retry(size);
    }
    connection->received += (size_t)size;
    http_parser_execute(&connection->parser, &settings, data, (size_t)size);
    if (connection->request_complete) {
        respond(connection, judge_request(connection));
    } else if (HTTP_PARSER_ERRNO(&connection->parser) != HPE_OK) {
        respond(connection, HTTP_STATUS_BAD_REQUEST);
    } else if (connection->received == sizeof data) {
        respond(connection, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE);
    }
    return true;
}

static bool send_response(struct connection *connection)
{
    ssize_t size = send(connection->io.fd, connection->response + connection->sent,
                        connection->response_size - connection->sent, MSG_NOSIGNAL);
    if (size < 0) {
        return must_retry(size);
    }
    connection->sent += (size_t)size;
    return connection->sent < connection->response_size;
}

static void on_ready(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop, (void)events;
    struct connection *connection = io->data;
    if (!(connection->response ? send_response(connection) : receive_request(connection))) {
        close_connection(connection);
    }
}

static void on_deadline(struct ev_loop *loop, ev_timer *deadline, int events)
{
    (void)loop, (void)events;
    close_connection(deadline->data);
}

static void open_connection(struct http_server *server, int fd)
{
    if (server->connection_count == HTTP_CONNECTIONS_MAX) {
        close_oldest(server);
    }
    struct connection *connection = must_allocate(calloc(1, sizeof *connection));
    connection->server = server;
    list_append(&server->connections, &connection->link);
    server->connection_count++;
    http_parser_init(&connection->parser, HTTP_REQUEST);
    ev_io_init(&connection->io, on_ready, fd, EV_READ);
    ev_set_priority(&connection->io, EV_MINPRI);
    ev_timer_init(&connection->deadline, on_deadline, HTTP_SECONDS_MAX, 0);
    connection->parser.data = connection->io.data = connection->deadline.data = connection;
    ev_io_start(server->loop, &connection->io);
    ev_timer_start(server->loop, &connection->deadline);
}

/* One for each turn of the loop, so that a flood cannot crowd out the locks. */
static void on_incoming(struct ev_loop *loop, ev_io *listener, int events)
{
    (void)events;
    struct http_server *server = listener->data;
    int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        open_connection(server, fd);
    } else if (!must_retry(fd) && errno != ECONNABORTED) {
        /* Out of descriptors, the listener stays readable and the loop would spin. */
        ev_io_stop(loop, listener);
        ev_timer_set(&server->accept_pause, ACCEPT_PAUSE_SECONDS, 0);
        ev_timer_start(loop, &server->accept_pause);
    }
}

static void on_pause_over(struct ev_loop *loop, ev_timer *accept_pause, int events)
{
    (void)events;
    ev_io_start(loop, &((struct http_server *)accept_pause->data)->listener);
}

struct http_server *http_server_new(struct ev_loop *loop, const struct listen_address *address,
                                    const struct http_page *page)
{
    int fd = tcp_listen(address, "--metrics");
    if (fd < 0) {
        return NULL;
    }
    struct http_server *server = must_allocate(calloc(1, sizeof *server));
    server->loop = loop;
    server->page = *page;
    list_init(&server->connections);
    ev_io_init(&server->listener, on_incoming, fd, EV_READ);
    ev_set_priority(&server->listener, EV_MINPRI);
    ev_init(&server->accept_pause, on_pause_over);
    server->listener.data = server->accept_pause.data = server;
    ev_io_start(loop, &server->listener);
    return server;
}

void http_server_free(struct http_server *server)
{
    while (!list_empty(&server->connections)) {
        close_oldest(server);
    }
    ev_io_stop(server->loop, &server->listener);
    ev_timer_stop(server->loop, &server->accept_pause);
    close(server->listener.fd);
    free(server);
}
