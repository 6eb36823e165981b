package redisquota

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// A dial through Sentinel first asks for the master's address. go-redis turns to
// other sentinels only if the silent one times out while that dial has time left,
// so each step is short and the dial has room for all of them.
const (
	sentinelPatience = 300 * time.Millisecond
	sentinelSteps    = 8
)

// connection is a client, and how to speak of it without its passwords.
type connection struct {
	client redis.UniversalClient
	// Either server or cluster is client.
	server    *redis.Client
	cluster   *redis.ClusterClient
	name      string
	passwords []string
}

func connect(text string, config *config) (*connection, error) {
	l, err := parseURL(text)
	if err != nil {
		return nil, err
	}
	password, _ := l.plain.User.Password()
	query := l.plain.Query()
	c := &connection{
		name:      strings.TrimSuffix(l.plain.Scheme+"+"+l.topology, "+") + "://" + strings.Join(l.hosts, ",") + strings.TrimSuffix(l.plain.EscapedPath(), "/"),
		passwords: []string{password, query.Get("password"), query.Get("sentinel_password")},
	}
	// go-redis's own defaults would hold a probe for most of a minute. One resend
	// rides out a dropped connection, and the script charges it once. Protocol 2
	// saves looking for push messages around each command.
	wait := max(patience, config.timeout).String()
	if l.topology == "sentinel" {
		wait = max(sentinelPatience, config.timeout).String()
	}
	for name, value := range map[string]string{
		"dial_timeout": wait, "read_timeout": wait, "dialer_retries": "1", "pipeline_pool_size": "-1", "protocol": "2",
		"max_retries": "1", "min_retry_backoff": "-1", "max_retry_backoff": "-1",
	} {
		if !query.Has(name) {
			query.Set(name, value)
		}
	}
	if query.Get("pool_size") == "1" {
		query.Set("pool_size", "2") // the store keeps one for itself
	}
	l.plain.RawQuery = query.Encode()
	switch l.topology {
	case "sentinel":
		c.server, err = l.sentinelClient(config.tls)
		c.client = c.server
	case "cluster":
		c.cluster, err = l.clusterClient(config.tls)
		c.client = c.cluster
	default:
		c.server, err = l.singleClient(config.tls)
		c.client = c.server
	}
	if err != nil {
		return nil, fmt.Errorf("the URL cannot be used: %s", c.redact(err.Error()))
	}
	return c, nil
}

func (l *location) singleClient(secure *tls.Config) (*redis.Client, error) {
	options, err := redis.ParseURL(l.plain.String())
	if err != nil {
		return nil, err
	}
	options.ContextTimeoutEnabled, options.TLSConfig = true, cmp.Or(secure, options.TLSConfig)
	options.MaintNotificationsConfig = noRelaxedTimeouts()
	return redis.NewClient(options), nil
}

func (l *location) clusterClient(secure *tls.Config) (*redis.ClusterClient, error) {
	if database := strings.Trim(l.plain.Path, "/"); database != "" && database != "0" {
		return nil, errors.New("a cluster has only database 0; leave the path out")
	}
	options, err := redis.ParseClusterURL(l.plain.String())
	if err != nil {
		return nil, err
	}
	options.Addrs = append(options.Addrs, l.hosts[1:]...)
	options.ContextTimeoutEnabled, options.TLSConfig = true, cmp.Or(secure, options.TLSConfig)
	options.MaintNotificationsConfig = noRelaxedTimeouts()
	return redis.NewClusterClient(options), nil
}

// sentinelClient gives the URL's user to the master, where go-redis would give it to the sentinels.
func (l *location) sentinelClient(secure *tls.Config) (*redis.Client, error) {
	plain, query := l.plain, l.plain.Query()
	master, database, _ := strings.Cut(strings.TrimPrefix(plain.Path, "/"), "/")
	if master == "" {
		return nil, errors.New("it names no master; write redis+sentinel://HOST:PORT/MASTER")
	}
	password, _ := plain.User.Password()
	plain.User = url.UserPassword(query.Get("sentinel_username"), cmp.Or(query.Get("sentinel_password"), password))
	query.Del("sentinel_username")
	query.Del("sentinel_password")
	plain.Path, plain.RawQuery = "/"+database, query.Encode()
	options, err := redis.ParseFailoverURL(plain.String())
	if err != nil {
		return nil, err
	}
	options.MasterName, options.SentinelAddrs = master, append(options.SentinelAddrs, l.hosts[1:]...)
	options.Username, options.Password = cmp.Or(l.plain.User.Username(), options.Username), cmp.Or(password, options.Password)
	options.ContextTimeoutEnabled, options.TLSConfig = true, cmp.Or(secure, options.TLSConfig)
	options.Dialer = redis.NewDialer(&redis.Options{DialTimeout: options.DialTimeout, TLSConfig: options.TLSConfig})
	options.DialTimeout = sentinelSteps * max(options.DialTimeout, options.ReadTimeout)
	return redis.NewFailoverClient(options), nil
}

// noRelaxedTimeouts turns off the feature by which a managed server lengthens its clients' timeouts.
func noRelaxedTimeouts() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

func (c *connection) redact(text string) string {
	for _, password := range c.passwords {
		if password != "" {
			text = strings.ReplaceAll(text, password, "xxxxx")
		}
	}
	return text
}
