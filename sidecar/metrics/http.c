#include "sidecar/metrics/http.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/list.h"
#include "sidecar/metrics/http_request.h"
#include "sidecar/process/must.h"
#include "sidecar/process/tcp.h"

#define ACCEPT_PAUSE_SECONDS 1.0

#define STATUS_OK "200 OK"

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
    struct http_request request;
    size_t received;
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

static void wait_for(struct connection *connection, int events)
{
    ev_io_stop(connection->server->loop, &connection->io);
    ev_io_set(&connection->io, connection->io.fd, events);
    ev_io_start(connection->server->loop, &connection->io);
}

static bool method_is(const struct connection *connection, const char *method)
{
    return strcmp(connection->request.method, method) == 0;
}

/* `status` is a code and its phrase. */
static void respond(struct connection *connection, const char *status)
{
    const struct http_page *page = &connection->server->page;
    char *body = NULL;
    size_t body_size = 0;
    FILE *out = must_allocate(open_memstream(&body, &body_size));
    if (strcmp(status, STATUS_OK) == 0) {
        page->write(page->context, out);
    } else {
        fprintf(out, "%s; ask for GET %s\n", strchr(status, ' ') + 1, page->path);
    }
    MUST(fclose(out) == 0);

    int size =
        asprintf(&connection->response,
                 "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
                 "Allow: GET, HEAD\r\nConnection: close\r\n\r\n%s",
                 status, page->content_type, body_size, method_is(connection, "HEAD") ? "" : body);
    MUST(size > 0);
    free(body);
    connection->response_size = (size_t)size;
    wait_for(connection, EV_WRITE);
}

static const char *judge_request(const struct connection *connection)
{
    struct text path = http_request_path(&connection->request);
    if (!text_equal(path, text_of(connection->server->page.path))) {
        return "404 Not Found";
    }
    bool reads = method_is(connection, "GET") || method_is(connection, "HEAD");
    return reads ? STATUS_OK : "405 Method Not Allowed";
}

static bool must_retry(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

/* Both return whether the connection has more to do. */
static bool receive_request(struct connection *connection)
{
    char data[HTTP_REQUEST_SIZE_MAX];
    size_t room = sizeof data - connection->received;
    ssize_t size = room > 0 ? recv(connection->io.fd, data, room, 0) : 0;
    if (size <= 0) {
        return must_retry(size);
    }
    connection->received += (size_t)size;
    if (connection->response) {
        return true; /* a body, which is dropped */
    }
    http_request_read(&connection->request, (struct text){data, (size_t)size});
    if (connection->request.state == HTTP_COMPLETE) {
        respond(connection, judge_request(connection));
    } else if (connection->request.state == HTTP_MALFORMED) {
        respond(connection, "400 Bad Request");
    } else if (connection->received == sizeof data) {
        respond(connection, "431 Request Header Fields Too Large");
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
    if (connection->sent == connection->response_size) {
        /* Closing now would reset the connection if a body is on its way, and the client could lose
         * the response. So the client closes first. */
        shutdown(connection->io.fd, SHUT_WR);
        wait_for(connection, EV_READ);
    }
    return true;
}

static void on_ready(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop;
    struct connection *connection = io->data;
    if (!(events & EV_WRITE ? send_response(connection) : receive_request(connection))) {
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
    ev_io_init(&connection->io, on_ready, fd, EV_READ);
    ev_set_priority(&connection->io, EV_MINPRI);
    ev_timer_init(&connection->deadline, on_deadline, HTTP_SECONDS_MAX, 0);
    connection->io.data = connection->deadline.data = connection;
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
