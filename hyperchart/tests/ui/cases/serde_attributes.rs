#[hyperchart::data]
struct Meta {
    author: String,
}

#[hyperchart::data]
struct Plan {
    #[serde(skip)]
    cache: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    #[serde(with = "as_text")]
    pages: u32,
    #[serde(flatten)]
    meta: Option<Meta>,
    code: Code,
}

#[hyperchart::data]
#[serde(into = "String")]
struct Code {
    letters: String,
}

impl From<Code> for String {
    fn from(code: Code) -> Self {
        code.letters
    }
}

mod as_text {
    use hyperchart::serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(number: &u32, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(number)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<u32, D::Error> {
        String::deserialize(input)?.parse().map_err(Error::custom)
    }
}

hyperchart::chart! {
    chart Attributes(plan: Plan) {
        user ask { prompt: "{plan.cache} {plan.tags:json} {plan.pages} {plan.code.letters}", on YES => show }
        script show { run: ["show", plan.meta], on DONE => done }
        final done;
    }
}

fn main() {}
