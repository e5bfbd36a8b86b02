# Kafka, Redis, crawlstream workers and their monitoring on one machine. See docs/docker.md.
name: crawlstream

services:
  kafka:
    image: apache/kafka:4.1.2 # docs/clusters.md says why it is not a later one
    restart: unless-stopped
    stop_grace_period: 30s
    ports:
      - "127.0.0.1:${KAFKA_PORT:-9092}:19092"
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # Clients are sent to the advertised address, which differs between containers and the host.
      KAFKA_LISTENERS: CONTAINERS://:9092,HOST://:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:9092,HOST://127.0.0.1:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      # Kafka's own topics want three brokers by default, and no transaction starts without them.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      # The tool is a JVM of its own, too costly to start every few seconds for ever.
      test:
        - CMD-SHELL
        - >-
          test -e /tmp/served && bash -c ': </dev/tcp/127.0.0.1/9092' ||
          { /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --list && touch /tmp/served; }
      interval: 5s
      timeout: 30s
      start_period: 2m

  redis:
    image: redis:8-alpine
    restart: unless-stopped
    # Redis is outside Kafka's transactions, so nothing that must last is kept in it.
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  worker:
    build:
      context: .
      dockerfile: infra/Dockerfile
    command: [worker]
    restart: unless-stopped
    init: true
    # A worker commits and leaves within 10 s of SIGTERM.
    stop_grace_period: 15s
    deploy:
      replicas: ${WORKERS:-2}
    depends_on:
      kafka:
        condition: service_healthy
      redis:
        condition: service_healthy
    ports:
      - "127.0.0.1::6066" # a free port for each replica
    environment:
      CRAWLSTREAM_BROKERS: kafka:9092
      CRAWLSTREAM_REDIS_URL: redis://redis:6379
      # Passed on from the shell or from .env, when set there.
      CRAWLSTREAM_PREFIX:
      CRAWLSTREAM_PARTITIONS:
      CRAWLSTREAM_RETENTION:
      CRAWLSTREAM_ALLOW_NETWORKS:
      CRAWLSTREAM_HTTP_TOKEN:
      CRAWLSTREAM_LOG_FORMAT:
      CRAWLSTREAM_REQUEST_LOG:
      CRAWLSTREAM_TRACE_SAMPLE:
      OTEL_EXPORTER_OTLP_ENDPOINT:
    volumes:
      - /state # unnamed, because each replica needs its own
    ulimits:
      nofile: 65536
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  prometheus:
    image: prom/prometheus:v3.10.0
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.external-url=http://127.0.0.1:${PROMETHEUS_PORT:-9090} # for the links in alerts
    ports:
      - "127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"
    volumes:
      - ./infra/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  alertmanager:
    image: prom/alertmanager:v0.31.1
    restart: unless-stopped
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.external-url=http://127.0.0.1:${ALERTMANAGER_PORT:-9093}
      - --cluster.listen-address= # it has no peers
    ports:
      - "127.0.0.1:${ALERTMANAGER_PORT:-9093}:9093"
    volumes:
      - ./infra/alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  grafana:
    image: grafana/grafana:12.4.0
    restart: unless-stopped
    ports:
      - "127.0.0.1:${GRAFANA_PORT:-3000}:3000"
    environment:
      # It only shows what is in infra/grafana, so it has no accounts and no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/crawlstream.json
      # It calls nobody but Prometheus.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_PLUGINS_PLUGIN_ADMIN_ENABLED: "false"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes:
      - ./infra/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./infra/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./infra/grafana/dashboards:/etc/grafana/dashboards:ro
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  kafka:
  prometheus:
  alertmanager:
