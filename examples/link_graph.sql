-- The graph of the pages that were fetched, with the most linked first: how many link to each, and where it links to.
WITH
nodes AS (
    SELECT url, min(depth) AS depth FROM 'pages.parquet' WHERE status BETWEEN 200 AND 299 GROUP BY url
),
edges AS (
    SELECT DISTINCT source, target
    FROM (SELECT url AS source, unnest(links).url AS target FROM 'links.parquet')
    WHERE source <> target AND source IN (SELECT url FROM nodes) AND target IN (SELECT url FROM nodes)
)
SELECT
    url,
    depth,
    (SELECT count(*) FROM edges WHERE target = url) AS links_in,
    coalesce((SELECT list(target ORDER BY target) FROM edges WHERE source = url), []) AS links_to
FROM nodes
ORDER BY links_in DESC, url;
