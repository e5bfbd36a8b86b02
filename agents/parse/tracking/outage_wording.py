"""What a site says when it is down. All but TRACES have the form that obstacles/wording.py explains."""

_SITE = "(?:(?:the|this|our) )?(?:web ?)?(?:site|service|server|system|store|shop|forums?|board|application|app|page)s?"
_NOW = "(?:(?:currently|temporarily|briefly|presently) )*"
_MAINTENANCE = "(?:(?:some|a|scheduled|planned|routine|essential|emergency|system|site|server) )*maintenance"

SENTENCES = f"""
(?:\\w+ ){{0,4}}(?:is|are|re) {_NOW}(?:(?:down|offline) (?:for|due to)|undergoing) {_MAINTENANCE}(?: .*)?
(?:sorry .{{0,40}})?(?:we are|we re|{_SITE} (?:is|are)) {_NOW}(?:(?:down|closed|unavailable) (?:for|due to)|under|performing|doing|in) {_MAINTENANCE}(?: .*)?
{_NOW}(?:down|offline|unavailable) (?:for|due to) {_MAINTENANCE}(?: .*)?|maintenance (?:mode is on|in progress)
(?:50\\d )?{_SITE} (?:is |are )?{_NOW}(?:down|offline|unavailable|too busy|overloaded|over capacity)(?: (?:right now|at the moment|due to|please|try|while) ?.*)?
(?:(?:we|i) (?:ll|will|should) |{_SITE} will )?be (?:right back|back (?:online |up )?(?:soon|shortly|in a (?:few|moment|bit)))(?: .*)?
(?:we are|we re|{_SITE} is) {_NOW}(?:experiencing|having) (?:some )?(?:technical (?:difficulties|problems|issues)|an outage).*
(?:the )?server (?:is temporarily unable to|encountered an (?:internal )?error).*|{_SITE} (?:has )?encountered an unexpected error.*
there has been a critical error on (?:this|your) website|no server is available to handle this request|no healthy upstream|upstream connect error.*
error establishing a (?:database|redis) connection|(?:database|db|mysql) connection (?:error|failed)(?: .*)?|too many connections
(?:could not|couldn t|can ?not|can t|unable to|failed to) connect to (?:the |local )?(?:database|db|mysql)(?: .*)?|(?:connection failed )?sqlstate .*
.{{0,60}}(?:wegen|aufgrund von) wartungsarbeiten.*|wir führen .{{0,30}}wartungsarbeiten durch.*|wir sind (?:bald|gleich|in kürze) (?:wieder|zurück).*
(?:\\w+ )?(?:seite|website|webseite|dienst|shop) (?:ist )?(?:vorübergehend|derzeit|zurzeit|momentan) nicht (?:verfügbar|erreichbar)|fehler beim aufbau einer datenbankverbindung
(?:\\w+ )?(?:site|service) (?:est )?(?:actuellement |temporairement |momentanément )?(?:en (?:cours de )?maintenance|indisponible).*|nous (?:serons|sommes) (?:bientôt )?de retour.*|erreur (?:lors )?de (?:la )?connexion à la base de données
(?:(?:\\w+ )?(?:sitio|servicio|web)(?: web)? (?:está |se encuentra )?|estamos )(?:temporalmente |actualmente )?(?:en mantenimiento|no disponible|fuera de servicio).*|volve(?:re)?mos (?:pronto|enseguida)|error al establecer una conexión con la base de datos
(?:(?:\\w+ )?(?:site|serviço) (?:está )?|estamos )(?:temporariamente )?(?:em manutenção|indisponível).*|volta(?:re)?mos em breve|erro ao estabelecer uma conexão com o banco de dados
(?:\\w+ )?(?:sito|servizio) (?:è )?(?:temporaneamente |attualmente |momentaneamente )?(?:in manutenzione|non disponibile).*|torneremo (?:presto|a breve)
(?:\\w+ )?(?:site|website) is (?:tijdelijk |momenteel )?(?:in onderhoud|niet (?:beschikbaar|bereikbaar)).*|we zijn zo terug
trwają prace (?:techniczne|konserwacyjne|serwisowe).*|(?:strona|serwis) (?:jest )?(?:chwilowo|tymczasowo) niedostępn\\w|site\\w* (?:şu anda )?bakım\\w+|situs sedang dalam (?:pemeliharaan|perbaikan)
(?:на сайте )?(?:ведутся|проводятся|идут) технические работы.*|(?:сайт|сервис|сервер) (?:временно )?(?:недоступен|не работает|(?:закрыт |находится )?на (?:\\w+ )?(?:тех)?обслуживани).*|ошибка (?:установки )?соединения с базой данных
(?:网站|網站|系统|系統|服务器)(?:正在(?:进行)?(?:升级)?(?:维护|維護).*|(?:升级)?(?:维护|維護)中.*)|服[务務](?:暂时|暫時)?不可用.*|(?:建立)?数据库连接(?:时出错|错误|失败)
(?:ただいま|只今|現在) ?.{{0,12}}メンテナンス(?:中|を(?:行|実施)).*|メンテナンス中です|データベース接続確立エラー|.{{0,10}}(?:서비스|시스템|서버|사이트) 점검 ?중.*|الموقع (?:تحت|قيد) الصيانة.*
"""  # noqa: E501

HEADLINES = f"""
(?:50[0234] )?(?:internal server error|service (?:temporarily )?unavailable|bad gateway|gateway time ?out)(?: 50[0234])?|50[0234] (?:server )?error
(?:{_SITE} )?under {_MAINTENANCE}|temporarily (?:down|offline)|back (?:soon|shortly)|database error|application error|backend fetch failed
wartungsmodus|en maintenance|en mantenimiento|em manutenção|in manutenzione|przerwa techniczna
メンテナンス中|维护中|維護中|점검 ?중
"""  # noqa: E501

# An ordinary page may have such a headline too, so a sentence must bear it out.
TOPICS = f"""
(?:{_SITE} )?{_MAINTENANCE}(?: mode)?|(?:server )?error|offline|temporarily unavailable|something went wrong|technical difficulties
wartung(?:sarbeiten)?|mantenimiento|manutenção|manutenzione|onderhoud
технические работы|メンテナンス(?:のお知らせ)?|(?:系统|网站)维护|(?:서비스|시스템) 점검(?: 안내)?
"""  # noqa: E501

# How the output of a program that crashed begins. These match the text as it is written, with single spaces.
TRACES = r"""
(?:(?:Warning|Notice|Deprecated) ?: .{1,1500}? )?(?:PHP )?(?:Fatal|Parse) error ?: .{1,1000}?(?:on line |\.php:)\d
Warning ?: (?:mysqli?|pg)_\w{0,10}connect\(.{1,400}? on line \d+.{0,300}$
Traceback \(most recent call last\): File "
(?:Exception in thread "[^"]{1,80}" )?[\w.]{0,100}(?:Exception|Error)\b.{0,400}? at [\w.$<>]{1,200} ?\([^)]{1,200}:\d+\)
"""
