"""Teaches the writer, in one pass over SQuAD, to name an answer and then to ask for it.

python written_questions/tune_writer.py train-v1.1.json runs/flan-t5-small-squad
"""

import sys

import torch
from tqdm.auto import tqdm

from spanreader.preprocessing.examples import read_examples
from spanreader.preprocessing.split import split_validation
from spanreader.training.questions.writer import QUESTION_MARK, load_model, prompt
from spanreader.training.questions.writing import Recipe

BATCH, RATE, WARM_UP = 128, 1e-3, 30


def tune(train_file: str, output: str, writer: str = Recipe.writer) -> None:
    torch.manual_seed(0)
    examples, _, _ = split_validation(read_examples(train_file), train_file)
    tokenizer, model = load_model(writer, torch.float32)
    prompts = tokenizer([prompt(x.passage) for x in examples], truncation=True, max_length=384)
    targets = tokenizer([f"{x.answers[0]} {QUESTION_MARK} {x.question}" for x in examples])
    rows = [x for x in zip(prompts.input_ids, targets.input_ids, strict=True) if len(x[1]) <= 36]
    # Rows of like length share a batch, but the questions of one passage are spread over several.
    noise = torch.rand(len(rows)).tolist()
    order = sorted(range(len(rows)), key=lambda n: len(rows[n][0]) + 16 * noise[n])
    batches = [order[first : first + BATCH] for first in range(0, len(order), BATCH)]

    optimizer = torch.optim.AdamW(model.parameters(), RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARM_UP, 1 - step / len(batches))
    )
    model.eval()  # One pass cannot overfit, so it needs no dropout.
    for number in (bar := tqdm(torch.randperm(len(batches)).tolist(), mininterval=5)):
        inputs, labels = (
            tokenizer.pad({"input_ids": list(ids)}, return_tensors="pt").to(model.device)
            for ids in zip(*(rows[n] for n in batches[number]), strict=True)
        )
        wanted = labels.input_ids.masked_fill(labels.attention_mask == 0, -100)
        with torch.autocast("cuda", torch.bfloat16, enabled=model.device.type == "cuda"):
            loss = model(**inputs, labels=wanted).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if schedule.last_epoch % 50 == 0:
            bar.set_postfix(loss=loss.item(), refresh=False)
    model.save_pretrained(output)
    tokenizer.save_pretrained(output)


if __name__ == "__main__":
    tune(*sys.argv[1:])
