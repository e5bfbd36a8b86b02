"""What obstacles say, in the major languages.

Each line is a regular expression for lower-case words with one space between them and no punctuation, so "can't" is
`can t`. A line has either Latin script or other scripts. A sentence counts anywhere in a short page.
A headline counts only as a title or a heading.
"""

from crawlstream.schemas.obstacles import CHALLENGE, LOGIN, SOFT_404

WAITING = "waiting"  # a headline such as "Please wait", which hints at a challenge but proves little alone

# These may come before any of the others.
FILLER = (
    "o+ps|whoops|ups|uh oh|oh no|hmm+|sorry|we re sorry|we are sorry|but|unfortunately|please|it (?:looks|seems) like"
    "|looks like|it seems(?: that)?|http|error|40[34]|fehler|erreur|errore|erro|fout|błąd|hata|ошибка|错误|エラー"
    "|bitte|leider|entschuldigung|désolé|veuillez|lo sentimos|por favor|desculpe|spiacenti|helaas|lütfen|üzgünüz"
    "|извините|к сожалению|пожалуйста|很?抱歉|对不起|请|請|申し訳(?:ありません|ございません)が?|죄송합니다|maaf|عذرا"
)

CHALLENGE_SENTENCES = """
(?:(?:to|we|help|let|before|click|tick|check|press|complete|solve) .{0,50})?(?:verify|verifying|confirm|prove|check|checking|make sure|making sure) (?:that )?you(?: a| )re (?:not a (?:ro)?bot|(?:a )?(?:real )?(?:human|person))(?: .*)?
are you (?:a )?(?:human|robot|bot|real person)|i(?: a| )m not a robot|robot or human|press (?:and )?hold to confirm.*
(?:(?:we are|we re|wait while we) )?(?:check|verify)(?:ing)? your (?:browser|connection)(?: before .*)?
checking if the site connection is secure|enable javascript and cookies to continue
wait while your request is being verified|your browser will redirect to your requested content shortly
(?:complete|solve) the (?:security check|captcha|challenge|puzzle)(?: .*)?|(?:type|enter) the characters you see.*
(?:we ve|we have|we|our systems? ha(?:ve|s)) (?:detected|noticed) (?:some )?(?:unusual|suspicious|automated) (?:traffic|activity|requests).*
(?:unusual|suspicious|automated) (?:traffic|activity|requests|access) (?:has been |was |is )?(?:detected|from your|not allowed).*
you(?: have| ve) been blocked(?: .*)?|you are being rate limited|(?:your|this) (?:ip|ip address|request|access) (?:has been|was|is) (?:temporarily )?(?:blocked|banned).*
access to this page has been denied.*|your access to this site has been limited.*|the requested url was rejected|request unsuccessful
(?:as you were browsing .{0,40})?something about your browser.{0,30} made us think (?:that )?you (?:were|are) a bot|this website is using a security service to protect itself.*
the owner of this website .{0,60}has banned.*|incapsula incident id.*|reference 18 [0-9a-f]+ .*|request blocked
bestätigen sie dass sie (?:ein mensch|kein roboter|kein bot) sind.*|ich bin kein roboter|ihr browser wird (?:über|ge)prüft
(?:vérifi|confirm|prouv)\\w+ que vous (?:êtes (?:un )?humain|n êtes pas un robot).*|je ne suis pas un robot|vérification de votre navigateur.*
(?:verifi|confirm|comprueb|demuestr)\\w+ que (?:usted |tú )?(?:e(?:re)?s (?:un )?(?:ser )?humano|no e(?:re)?s un robot).*|no soy un robot
(?:verifi|confirm)\\w+ (?:que|se) você (?:é (?:um )?humano|não é um robô).*|não sou um robô
(?:verific|conferm|dimostr)\\w+ (?:di|che) (?:essere (?:un )?(?:essere )?umano|non (?:essere|sei) un robot).*|non sono un robot
(?:bevestig|controleer) dat (?:u|je) (?:een mens|geen robot) bent|potwierdź że (?:nie jesteś robotem|jesteś człowiekiem)
(?:insan olduğunuzu|robot olmadığınızı) doğrula\\w*|verifikasi bahwa anda (?:adalah )?manusia|xác minh bạn là (?:con )?người
подтвердите что (?:вы (?:не робот|человек)|запросы отправляли вы).*|(?:вы|я) не робот|проверка (?:вашего )?браузера.*
(?:正在)?(?:验证|确认|驗證|確認)[您你](?:是否)?(?:是真人|是人类|是人類|不是机器人).*|完成(?:下方|以下)?(?:安全|人机)?(?:验证|驗證).*|.{0,12}检测到.{0,12}异常(?:流量|访问).*
.{0,8}(?:人間である|ロボットで[はな]+い)ことを(?:確認|証明).*|私はロボットではありません|(?:사람인지|로봇이 아님을) 확인.*|.{0,12}(?:أنك لست روبوت|من أنك إنسان).*
"""  # noqa: E501

CHALLENGE_HEADLINES = """
attention required|access (?:denied|blocked|restricted)|(?:you are )?blocked|request rejected|pardon our interruption
(?:\\w+ )?security (?:check|checkpoint|verification)|(?:human|bot|robot|browser) (?:check|verification|detection|detected)
captcha(?: required| challenge| check)?|verification required|client challenge|ddos guard|ddos protection.*|\\w+ website firewall access denied
zugriff verweigert|sicherheits(?:über)?prüfung|accès refusé|vérification de sécurité|acceso denegado|verificación de seguridad
acesso negado|verificação de segurança|accesso negato|toegang geweigerd|доступ (?:запрещ[её]н|ограничен)|проверка безопасности
安全验证|安全驗證|人机验证|验证码|访问被拒绝|アクセスが拒否されました|セキュリティチェック|보안 확인
"""  # noqa: E501

WAITING_HEADLINES = """
(?:just a|one) moment(?: please)?|wait|one more step|(?:nur )?einen moment(?: bitte)?|un instant|u[nm] momento|ci siamo quasi
even geduld|cierpliwości|bir dakika lütfen|один момент|подождите|稍候|稍等|しばらくお待ちください|잠시만 기다리십시오
"""  # noqa: E501

# These are searched for, anywhere in a line.
BOT_WORDS = r"""
captcha|\b(?:ro)?bots?\b|\b(?:crawler|scraper|scraping)|are (?:a )?human|automated|(?:unusual|suspicious) (?:traffic|activity)
roboter|automatisiert|automatisé|automatizad|robô|робот|机器人|機器人|验证码|ロボット|로봇|روبوت
"""  # noqa: E501

LOGIN_SENTENCES = """
(?:log|sign) ?in (?:or [\\w ]{1,25} )?to (?:continue|proceed|(?:view|see|read|access) (?:this|the|that) (?!comment|price|repl)\\w+).*
you (?:must|need to|have to) (?:be )?(?:log|logged|sign|signed) ?in(?: first| to (?:continue|view|see|read|access|do that).*)?
to (?:continue|view|see|read|access) .{0,40}(?:please|you must|you need to) (?:log|sign) ?in.*|(?:login|sign in|authentication) (?:is )?required
this (?:page|content|post|article|area) is (?:password protected|(?:only )?(?:for|available to|restricted to) (?:members|subscribers|registered users|logged in users)).*
you are not authori[sz]ed to (?:access|view) this page|your session has expired
melden? (?:sie sich|dich) an um (?:fortzufahren|diese).*|sie müssen (?:angemeldet|eingeloggt) sein um diese.*|anmeldung erforderlich
(?:connectez vous|vous connecter|vous devez (?:être connecté|vous connecter)) pour (?:continuer|accéder|voir ce|lire).*|connexion requise
(?:debes? )?inici(?:a|e|ar) sesión para (?:continuar|ver est|acceder|leer).*|(?:faça login|entre|inicie sessão) para (?:continuar|ver est|acessar).*
(?:accedi|effettua (?:il login|l accesso)) per (?:continuare|vedere|visualizzare|leggere).*|log in om (?:verder|door) te gaan
zaloguj się aby (?:kontynuować|zobaczyć).*|devam etmek için (?:giriş yap|oturum aç)\\w*|masuk untuk melanjutkan|đăng nhập để tiếp tục
(?:войдите|авторизуйтесь).{0,20} (?:чтобы продолжить|для (?:продолжения|просмотра)).*|(?:требуется|необходима) авторизация
先登[录錄入].{0,8}|登[录錄入][后後](?:才能|可|即可)?(?:查看|继续|繼續|访问).*|.{0,20}ログイン(?:してください|が必要です)|.{0,20}로그인이 필요.*|.{0,8}تسجيل الدخول للمتابعة
"""  # noqa: E501

LOGIN_HEADLINES = """
(?:(?:member|user|customer|account|staff|admin|secure) )?(?:log|sign) ?(?:in|on)(?: page| (?:to|with|or) .{1,40})?|members only
anmeld(?:en|ung)|einloggen|connexion|se connecter|connectez vous|identifiez vous|inici(?:ar|a|e|o de) sesión|acceder|entrar|fazer login
iniciar sessão|accedi|inloggen|aanmelden|logowanie|zaloguj się|logga in|logg? inn?d?|giriş yap|oturum aç\\w*|masuk|đăng nhập|přihlášení
вход(?: в \\w+| на сайт)?|войти|авторизация|вхід|увійти|(?:用户|会员|账号|會員)?登[录錄入]|ログイン|サインイン|로그인|تسجيل الدخول|लॉग इन(?: करें)?|เข้าสู่ระบบ
"""  # noqa: E501

_THING = (
    "(?:web ?)?(?:page|article|product|item|post|content|document|listing|url|resource|file|profile|topic|thread|user"
    "|job|recipe|video|event|category|story)"
)

NOT_FOUND_SENTENCES = f"""
{_THING} (?:not found|no longer (?:exists|available)|does(?: not|n t) exist|(?:can ?not|can t|could not) be found)(?: 404)?(?: error)?
(?:the|this|that) (?:requested )?{_THING} (?:.{{0,50}} )?(?:(?:was|is|has)(?: not|n t) (?:been )?found|(?:can ?not|can t|could not|couldn t) be (?:found|located)|does(?: not|n t) (?:seem to )?exist|no longer exists|is no longer available|(?:has|might have|may have) been (?:removed|deleted))(?: .*)?
(?:we|i) (?:can ?not|can t|could not|couldn t|(?:were|are|re) unable to) (?:seem to )?(?:find|locate) (?:(?:the|this|that) (?:requested )?{_THING}|what you).*
nothing was found at this location|this page is(?: not|n t) available|there s nothing here
seite (?:wurde )?nicht gefunden|(?:die|diese) .{{0,30}}seite .{{0,40}}(?:nicht gefunden|existiert (?:leider )?nicht|gibt es (?:leider )?nicht).*
page (?:introuvable|non trouvée|inexistante)|(?:la|cette) page .{{0,40}}(?:n existe (?:pas|plus)|introuvable|pas été trouvée).*
página no encontrada|(?:la|esta) página .{{0,40}}no (?:existe|se (?:ha )?enc|se pu\\w+ encontrar|fue encontrada).*|no (?:se )?(?:\\w+ )?encontr\\w+ (?:la|esta) página.*
página não encontrada|(?:a|esta|essa) página .{{0,40}}não (?:existe|foi encontrada|pode ser encontrada).*
pagina non trovata|(?:la|questa) pagina .{{0,40}}non (?:esiste|è stata trovata).*|pagina niet gevonden|(?:de|deze) .{{0,15}}pagina .{{0,40}}(?:bestaat niet|niet (?:worden )?gevonden).*
nie znaleziono strony|strona nie (?:istnieje|została znaleziona)|stránka nenalezena|sidan (?:hittades inte|kunde inte hittas)|siden (?:blev|ble) ikke fun\\w+
(?:aradığınız )?sayfa bulunamadı|halaman tidak ditemukan|không tìm thấy trang|ไม่พบหน้า.*|η σελίδα δεν? βρέθηκε|sivua ei löytynyt|az oldal nem található
(?:\\w+ )?страниц[аы] .{{0,30}}не (?:найдена|существует).*|сторінку не знайдено
.{{0,10}}(?:页面|頁面|网页|網頁)(?:不存在|未找到|没有?找到|找不到|已被?删除).*|(?:找不到|未找到).{{0,8}}(?:页面|頁面|网页|網頁)
.{{0,14}}ページ[がは] ?(?:見つかりません|存在しません).*|.{{0,10}}페이지[를가] (?:찾을 수 없|존재하지 않).*|الصفحة .{{0,20}}غير موجودة|(?:पेज|पृष्ठ) नहीं मिला
"""  # noqa: E501

NOT_FOUND_HEADLINES = """
404(?: error| page| fehler)?|not found(?: 404)?|nothing found|nicht gefunden|introuvable|no encontrad[oa]|não encontrad[oa]
non trovat[oa]|niet gevonden|не найден[оа]?|未找到|見つかりません
"""  # noqa: E501

PLACEHOLDERS = """
loading(?: \\w+){0,3}|(?:wird )?geladen|lädt|laden|chargement(?: en cours)?|cargando|carregando|caricamento(?: in corso)?
ładowanie|yükleniyor|загрузка|(?:正在)?加载中?|載入中|読み込み中|로딩 ?중
(?=.*javascript).*(?:enabl|requir|need|disabl|turn|a[ck]tiv|attiv|ativ|abilit|benötig|включ|启用|啟用|开启|有効|활성화).*
"""  # noqa: E501

SENTENCES = {CHALLENGE: CHALLENGE_SENTENCES, LOGIN: LOGIN_SENTENCES, SOFT_404: NOT_FOUND_SENTENCES}
HEADLINES = {
    CHALLENGE: CHALLENGE_HEADLINES,
    WAITING: WAITING_HEADLINES,
    LOGIN: LOGIN_HEADLINES,
    SOFT_404: NOT_FOUND_HEADLINES,
}
