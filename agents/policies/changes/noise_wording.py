"""The words around ages, counters, clocks and teasers, in the major languages.

Each line has alternatives of a regular expression, which is matched without regard to case.
"""


def _either(lines: str) -> str:
    return f"(?:{'|'.join(lines.strip().splitlines())})"


_AMOUNT = _either(r"""
\d{1,3}\+?|an?|one|a few|few|several|ein(?:e[rm]?)?|une?|un[ao]|un'|uma?|een|quelques|unos|alguns|wenigen|несколько
""")
_UNIT = _either(r"""
(?:second|sec|minute|min|hour|hr|day|week|wk|month|mo|year|yr|moment)s?|[smhdwyj]
sekunden?|minuten|stunden?|std\.|min\.|tag(?:en)?|wochen?|monat(?:en)?|jahr(?:en)?
(?:seconde|heure|jour|semaine|an|instant)s?|mois|(?:segundo|minuto|hora|d[ií]a|semana|a[ñn]o)s?|m[eê]s(?:es)?
second[oi]|minuti|or[ae]|giorn[oi]|settiman[ae]|mes[ei]|ann[oi]|seconden|minuut|uur|uren|dag(?:en|ar|er?)?|weken|maand(?:en)?|jaar
sekund\w{0,2}|minut\w{0,2}|godzin\w?|godz\.|dzień|dni|ty(?:dzień|godni\w?)|miesi\w{2,4}|rok|lata?|hodin\w{0,3}|dny|dnem|tim(?:me|mar|er?)|veck\w{1,2}|år
saniye|dakika|saat|gün|hafta|ay|yıl|detik|menit|jam|hari|minggu|bulan|tahun|giây|phút|giờ|ngày|tuần|tháng|năm
сек\w{0,4}\.?|мин\w{0,3}\.?|час\w{0,2}|ч\.?|день|дн\w{0,2}\.?|недел\w|месяц\w{0,2}|год\w{0,3}|лет|хвилин\w?|тиж\w{2,4}|місяц\w{1,2}|рік|рок\w{1,2}
ثانية|ثوان\w?|دقيق\w{1,3}|دقائق|ساع\w{1,3}|يوم\w{0,2}|أيام|أسبوع\w{0,2}|أسابيع|شهر\w{0,2}|أشهر|سنة|سنوات|मिनट|घंट[ेा]|दिन|महीन[ेा]|साल
""")
_SPAN = rf"(?:{_AMOUNT} ?)?{_UNIT}(?:,? (?:and )?\d{{1,2}} ?{_UNIT}){{0,2}}"
_ROUGHLY = "(?:(?:about|almost|over|less than|etwa|environ|cerca de|circa|около) )?"

AGE = _either(rf"""
\b{_ROUGHLY}{_SPAN} (?:ago|fa|geleden|temu|sedan|siden|önce|(?:yang )?lalu|trước|назад|тому|atrás|पहले)(?!\w)
\b(?:vor|il y a|hace|há|před|منذ|قبل) {_ROUGHLY}{_SPAN}(?!\w)
(?<!\d)\d{{1,3}} ?(?:秒钟?|分[钟鐘]?|个?小[时時]|時間|天|日|周|週間?|[个個かヶカ]月|年|초|분|시간|일|주|개월|달|년) ?[前전](?=\W|$|发[布表]|回复|更新|来自|에 (?:작성|게시)|に(?:投稿|更新))
\b(?:just now|gerade eben|à l'instant|ahora mismo|agora mesmo|только что)\b|刚刚|剛剛|たった今|방금 전
""")  # noqa: E501
DAY = _either(r"""
today|yesterday|last (?:week|month|year)|heute|gestern|aujourd'hui|hier|hoy|ayer|hoje|ontem|oggi|ieri|vandaag|gisteren
dzisiaj|wczoraj|bugün|dün|сегодня|вчера|今天|昨天|今日|昨日|오늘|어제
""")
# What an age or a day follows when it dates a post
POSTED = _either(r"""
posted|published|updated|edited|modified|asked|answered|commented|replied|submitted|added|created|opened|joined|seen
active|reviewed|written|wrote|veröffentlicht|aktualisiert|publié|mis à jour|publicado|ac?tualizado|pubblicato|aggiornato
опубликовано|обновлено
""")

COUNTED = _either(r"""
views|likes|comments|replies|responses|reviews|ratings|followers|upvotes|reactions|retweets|reposts|reads
downloads|watching|watchers|forks|(?:(?:users?|members?|guests?|people|visitors?|players?) )?online(?: now| users)?
aufrufe|ansichten|kommentare?|antworten|bewertungen|gefällt mir|(?:benutzer|besucher) online|vues|commentaires?|réponses|avis|j'aime|abonnés
vistas|visitas|visualizaciones|comentarios?|respuestas|reseñas|opiniones|me gusta|seguidores|visualizações|comentários?|curtidas|avaliações|respostas
visualizzazioni|comment[io]|risposte|recensioni|mi piace|weergaven|reacties?|wyświetle\w{1,3}|komentarz\w?|görüntülen?me|yorum|beğeni|lượt xem|bình luận
просмотр\w{0,2}|комментари\w{1,2}|лайк\w{0,2}|отзыв\w{0,2}|ответ(?:а|ов|ы)|подписчик\w{0,2}|онлайн|مشاهد\w{1,2}|تعليق\w{0,2}
""")  # noqa: E501
COUNTED_ONCE = "(?:view|like|comment|reply|response|review|rating|follower|upvote|reaction)"  # after 0 or 1
COUNTED_CJK = _either("""
[次人条條个個]?(?:浏览|瀏覽|阅读|閱讀|观看|觀看|播放|评论|評論|回复|回覆|点赞|评价|在线)(?:量|数|數|次数|人数)?
(?:件の)?(?:コメント|いいね|レビュー)数?|回(?:視聴|再生|閲覧)|閲覧数?|再生回数|조회 ?수?|댓글|좋아요
""")
# These are as often a score, a result or an allowance. They are counters only beside an age or a counter.
OFTEN_COUNTED = (
    "(?:points?|votes?|answers?|posts?|topics?|threads?|shares?|(?<=\\d\\d )stars|members?|guests?|subscribers?)"
)
COUNTED_AFTER_COLON = _either("""
(?:visitors|visits|hits|views)(?: today)?|(?:view|visitor|visit|hit|like|comment|share) count(?:er)?|like|posts|messages
shares|besucher|beiträge|visiteurs|посетителей
""")
COUNTER_SENTENCES = _either(r"""
\b(?:viewed|read|downloaded|shared|liked|visited) NUMBER times\b|\b(?:visitor (?:number|no\.|#)|you are visitor) ?NUMBER
NUMBER (?:other )?(?:people|persons?|others|users?|visitors?|customers?|guests?|members?) (?:(?:are|is|have) )?(?:currently )?(?:viewing|looking at|watching|browsing|online|likes? this|(?:liked|viewed) this|found this)\b
NUMBER mal (?:gelesen|angesehen|aufgerufen)|\b(?:vu|lu) NUMBER fois|\b(?:visto|leído) NUMBER veces
""")  # noqa: E501
# A number beside one of these is a rule or an allowance.
LIMIT = _either(r"""
\b(?:than|least|most|up to|within|per|max|maximum|min(?:imum|\.)|limit\w{0,3})\b
\b(?:includ\w{1,3}|free|every|each|monthly|daily)\b
\ba (?:day|month|year)\b|/ ?(?:mo|day|y)
\b(?:bis zu|mehr als|pro monat|jusqu'à|plus de|par mois|hasta|más de|al mes)\b
\b(?:до|более)\b|最多|最大|每|以上|以内
""")

# What the time of the request follows
NOW = _either(r"""
(?:generated|rendered|served|cached|retrieved|fetched|accessed|printed|refreshed|page (?:loaded|created|built))(?: (?:on|at))?
(?:current|server|local|system|your) (?:date and time|date|time)(?: is)?|(?:the )?time (?:now )?is(?: now)?|time now|it is (?:now|currently)
today is|today's date(?: is)?|today(?=: \D{0,12}\d.{0,14}\d{4})|now(?=:)|timestamp
generiert(?: am| um)?|aktuelle (?:uhr)?zeit|serverzeit|heute ist(?: der)?|es ist jetzt|générée?(?: le| à)?|nous sommes le|heure actuelle
generad[oa](?: el)?|hoy es|hora actual|hoje é|oggi è|сгенерирован[оа]?|текущее время|当前时间|今天是|生成于|生成时间|現在時刻|현재 시각
""")  # noqa: E501
# The same, but only before a time of day. A date alone after them is the document's own.
UPDATED = _either("""
updated|last (?:update|checked)|(?:(?:data|prices|status) )?as of|it is|aktualisiert|mis à jour|обновлено|更新时间
""")
CALENDAR = _either(r"""
(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|(?:mon|diens|donners|frei|sams|sonn)tag|mittwoch
(?:lun|mar|mercre|jeu|vendre|same)di|dimanche|lunes|martes|miércoles|jueves|viernes|sábado|domingo|\w{5,7}-feira
(?:lune|marte|mercole|giove|vener)dì|sabato|domenica|понедельник|вторник|среда|четверг|пятница|суббота|воскресенье
jan(?:uary?|vier|eiro)?|feb(?:ruary?|rero|braio)?|mar(?:ch|s|zo|ço)?|apr(?:ile?)?|ma[yi]o?|jun[eio]{0,2}|jul[yio]{0,2}|aug(?:ust)?
sep(?:t|tember|tembre|tiembre)?|o[ck]t(?:ober|obre|ubre)?|nov(?:ember|embre|iembre|embro)?|de[cz](?:ember|embro)?
märz|février|avril|juin|juillet|août|décembre|enero|abril|agosto|dici?embre|gennaio|maggio|giugno|luglio|settembre|ottobre
fevereiro|junho|julho|setembro|outubro|(?:январ|феврал|апрел|ма|июн|июл|сентябр|октябр|ноябр|декабр)я|марта|августа
""")
CALENDAR_CJK = "(?:星期.|[月火水木金土日]曜日|.요일|[年月日時时分秒년월일])"
TIME_WORDS = r"(?:[ap]\.?m\.?|utc|gmt|[ecmp][sd]?t|ces?t|bst|ist|jst|msk|[tzh]|st|nd|rd|th|at|um|à|de|of|uhr|г|в)"

ID_LABELS = _either(r"""
(?:request|req|ray|trace|correlation|session|sess|visitor|tracking|transaction|debug|render|instance|page ?view)[ _-]?id
(?:csrf|xsrf|session|form|security|authenticity)[ _-]?token|csrf|nonce|session(?=[:=])|token(?=[:=]| \w{16})|request(?=:)
served by(?: node| server| host)?|your ip(?: address)?|(?:anfrage|sitzungs)-id|id de (?:requête|session|sesión|solicitud)|请求 ?id
""")  # noqa: E501

TEASER_LABELS = _either(r"""
related(?:(?: \w+){0,2} (?:articles?|posts?|stor(?:y|ies)|products|items|news|content|videos|links|topics|reading|coverage|searches|questions|recipes))?
(?:most )?popular(?: (?:posts|articles|stories|products|now|today|right now|this \w+))?|trending(?: \w+){0,2}
most (?:read|viewed|shared)(?: \w+){0,2}|recommended(?: (?:for you|posts|articles|stories|products|reading|videos))?|recently viewed(?: \w+)?
you (?:may|might) (?:also )?(?:like|enjoy|be interested in)(?: \w+)?|(?:customers|people|readers|others) .{0,30}also \w+|frequently bought together
(?:similar|random|other) (?:posts|articles|stories|products|items)|more (?:stories|articles|like this|from .{1,30})|read (?:more|next|also)|also read|up next|don't miss
ähnliche \w+|verwandte \w+|meistgelesen\w{0,2}(?: \w+)?|beliebte \w+|das könnte (?:sie|dich|ihnen|dir) auch \w+|mehr zum thema|lesen sie auch|kunden kauften auch
(?:articles|produits) (?:similaires|liés|connexes|populaires)|(?:à )?lire aussi|à lire également|les plus lus|vous aimerez aussi|sur le même sujet
\w+ relacionad[oa]s|lo más (?:leído|visto)|(?:también )?te puede interesar|leia também|mais lidas|(?:articoli|prodotti) correlati|leggi anche|i più letti
gerelateerde? ?\w*|lees ook|zobacz także|похожие \w+|читайте также|популярное|相关(?:文章|阅读|推荐|新闻)|热门(?:文章|推荐)|猜你喜欢|推荐阅读|関連(?:記事|商品)|人気記事|おすすめ(?:記事|商品)?|(?:관련|인기) ?(?:기사|글)
""")  # noqa: E501
# These also stand on each card of a list, so they announce teasers only as a heading or before a colon.
BADGES = "(?:read more|(?:most )?popular|trending(?: now)?|recommended)"
ADVERT_LABELS = _either(r"""
ad|advert(?:isement)?s?|sponsored(?: links?| content)?|promoted|anzeige|werbung|publicité|publicidade?|pubblicità
реклама|广告|広告|광고
""")
QUOTE_LABELS = _either(r"""
(?:quote|tip|thought|fact|joke) of the (?:day|moment)|(?:random|daily) (?:quote|tip|fact)|(?:zitat|spruch) des tages
citation du jour|frase del día|цитата дня|每日一句|今日の名言
""")
