-- Each link that leads to an error, directly or through redirects, with the pages that hold it.
WITH RECURSIVE
outcomes AS (
    SELECT url, fetched_at AS moment, redirect_to, CASE WHEN status >= 400 THEN 'HTTP ' || status END AS problem
    FROM 'pages.parquet'
    UNION ALL
    SELECT url, "at", NULL, reason
    FROM 'unfetched.parquet'
    -- The other reasons, such as robots_disallowed, say nothing of the link.
    WHERE reason IN ('dns_error', 'connect_error', 'tls_error', 'timeout', 'bad_response', 'too_many_redirects',
                     'robots_unreachable', 'host_down')
),
-- After a retry or a revisit, a URL's last record is the one that counts.
latest AS (
    SELECT * FROM outcomes QUALIFY row_number() OVER (PARTITION BY url ORDER BY moment DESC) = 1
),
broken AS (
    SELECT url, problem FROM latest WHERE problem IS NOT NULL
    UNION
    SELECT latest.url, broken.problem FROM latest JOIN broken ON latest.redirect_to = broken.url
),
edges AS (
    SELECT url AS source, unnest(links).url AS target FROM 'links.parquet'
)
SELECT broken.url, problem, list(DISTINCT source ORDER BY source) AS linked_from
FROM broken JOIN edges ON target = broken.url
GROUP BY broken.url, problem
ORDER BY len(linked_from) DESC, broken.url;
